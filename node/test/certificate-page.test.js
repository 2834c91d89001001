'use strict';

// The certificate's page and its JUnit file, as Chromium reads them.

const assert = require('node:assert/strict');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');
const { pathToFileURL } = require('node:url');

const { launchChromium, withoutChromium } = require('./support/browser');
const rig = require('./support/certify');

// An interface's name has at most 15 bytes, and no slash or space.
const NIC = '<img>"\'&|*a*';
const HOST = '</title><script>window.ran=1</script><b id=x>';

const skip = rig.withoutNamespaces() || withoutChromium;

describe('the certificate in a browser', { skip }, () => {
  let browser, page, run;
  const requests = [];

  before(async () => {
    const hosts = await rig.linkedHosts();
    const peer = await rig.startPeer(hosts.far, '10.97.0.2:9470');
    try {
      const quoted = `'${NIC.replaceAll("'", "'\\''")}'`;
      rig.shell(
        hosts.near,
        `ip link set near down; ip link set near name ${quoted} up
         for _ in $(seq 100); do ip link | grep -q "state UP" && break; sleep .1; done`,
      );
      // The name is set in a namespace of its own, which ends with the command.
      const rename = 'printf %s "$0" >/proc/sys/kernel/hostname && exec "$@"';
      const renamed = [...hosts.near, 'unshare', '--uts', 'sh', '-c', rename, HOST];
      const words = ['--peer', '10.97.0.2:9470', '--profile', 'default', '--allow-virtual'];
      run = await rig.startCertify(renamed, ['-i', NIC, ...words, '--mib', '4']).done;
    } finally {
      await peer.stop();
      await hosts.close();
    }
    rig.assertVerdict(run, 'certified');

    browser = await launchChromium();
    // Without the page's policy, so that the escaping alone is tested.
    page = await browser.newPage({ bypassCSP: true, offline: true });
    page.on('request', (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(path.join(run.folder, 'certificate.html')).href);
  });
  after(() => browser?.close());

  test('shows the verdict, the stages and both charts, and loads nothing', async () => {
    assert.equal(await page.innerText('h1'), run.certificate.headline);
    assert.deepEqual(
      await page.locator('section:has(h2:text-is("Stages")) td:first-child').allInnerTexts(),
      run.certificate.evidence.stages.map(({ name }) => name),
    );
    for (const [name, bars] of [
      ['Packets per RX queue', 1],
      ['Throughput', 5],
    ]) {
      const rects = page.getByRole('img', { name }).locator('rect');
      const widths = await rects.evaluateAll((all) => all.map((rect) => rect.getBBox().width));
      assert.equal(widths.length, bars);
      assert.ok(Math.max(...widths) > 100);
    }
    assert.equal(requests.length, 1);
  });

  test("keeps the host's text as text", async () => {
    assert.ok((await page.title()).includes(NIC));
    assert.ok((await page.innerText('header p')).includes(HOST));
    assert.equal(await page.innerText('td:text-is("host") + td'), HOST);
    assert.equal(await page.locator('script, img, b').count(), 0);
    assert.equal(await page.evaluate('window.ran'), undefined);
  });

  test('JUnit is well-formed with the same text, and Markdown escapes it', async () => {
    const [, , markdown, junit] = run.texts;
    const parsed = await page.evaluate((text) => {
      const xml = new globalThis.DOMParser().parseFromString(text, 'application/xml');
      return {
        errors: xml.querySelectorAll('parsererror, failure').length,
        name: xml.documentElement.getAttribute('name'),
        host: xml.querySelector('property[name=host]').getAttribute('value'),
        uncounted:
          xml.querySelectorAll('testcase').length - xml.documentElement.getAttribute('tests'),
      };
    }, junit);
    assert.deepEqual(parsed, {
      errors: 0,
      name: run.certificate.headline,
      host: HOST,
      uncounted: 0,
    });
    assert.doesNotMatch(markdown, /(?<!\\)<(script|img|b)|(?<!\\)\*a/);
  });
});
