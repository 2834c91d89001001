#pragma once

// The content of a certificate as plain text, which Markdown and HTML each escape and lay out.

#include "ferrings/reports/certificate.h"

namespace ferrings::reports {

struct CertificateTable {
  std::string title;
  std::string note;
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

// Only those that have rows.
std::vector<CertificateTable> certificate_tables(const Certificate& certificate);

// Who was tested, against whom, and when.
std::string certificate_byline(const Certificate& certificate);

// The stages whose traffic crossed the link in full, each ZCRX stage before its default twin.
std::vector<const Stage*> measured_stages(const Evidence& evidence);

// Summed over the profile's own stages, in the order of the queues.
std::vector<QueuePackets> packets_by_queue(const Evidence& evidence);
std::string queue_label(const QueuePackets& queue, const Evidence& evidence);

}  // namespace ferrings::reports
