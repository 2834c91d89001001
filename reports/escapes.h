#pragma once

// Users' text in the formats of CI systems and monitoring.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ferrings::reports {

// One of GitHub's workflow commands. `lines` are joined into its message.
std::string github_command(std::string_view level, std::string_view title,
                           std::span<const std::string> lines);

std::string prometheus_label(std::string_view text);
// The HELP and TYPE lines of ferrings_NAME, and with a value its one sample too.
std::string prometheus_gauge(std::string_view name, std::string_view help);
std::string prometheus_gauge(std::string_view name, std::string_view help, int64_t value);

// As JUnit's schema wants it: without a fraction or a zone.
std::string junit_time(int64_t seconds);

// The line that makes Node Feature Discovery drop the labels of a doctor that has stopped.
std::string nfd_expiry(int64_t written_at);
// One label, whose value is cut and changed until Kubernetes takes it.
std::string nfd_label(std::string_view name, std::string_view value);

}  // namespace ferrings::reports
