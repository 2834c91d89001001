<?xml version="1.0" ?>
<updates>
  <update status="final" type="security">
    <id>ALAS2023-2000-1</id>
    <title>An invented record &amp; its title</title>
    <references><reference id="CVE-2025-21836" type="cve" /></references>
    <pkglist><collection>
      <package name="kernel" epoch="1" version="6.1.130" release="139.222.amzn2023" arch="x86_64" />
      <package name="kernel-livepatch-6.1.131-1" epoch="1" version="1.0" release="0.amzn2023" arch="x86_64" />
    </collection></pkglist>
  </update>
  <update status="final" type="security">
    <id>ALAS2023-2000-2</id>
    <title>An invented record &amp; its title</title>
    <references><reference id="CVE-2025-21836" type="cve" /></references>
    <pkglist><collection>
      <package name="kernel6.12" epoch="1" version="6.12.10" release="20.50.amzn2023" arch="x86_64" />
    </collection></pkglist>
  </update>
  <update status="final" type="security">
    <id>ALAS2023-2000-3</id>
    <title>An invented record &amp; its title</title>
    <references><reference id="CVE-2000-1" type="cve" /></references>
    <pkglist><collection>
      <package name="kernel" epoch="1" version="6.1.150" release="1.1.amzn2023" arch="x86_64" />
    </collection></pkglist>
  </update>
</updates>
