#include "ferrings/reports/escapes.h"

#include <fmt/core.h>

#include <cctype>

#include "ferrings/reports/text.h"
#include "ferrings/reports/time.h"

namespace ferrings::reports {
namespace {

std::string percent_encoded(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : printable(text)) {
    out += special.contains(letter) ? fmt::format("%{:02X}", static_cast<int>(letter))
                                    : std::string(1, letter);
  }
  return out;
}

// The runner also obeys an older form, ##[command], anywhere in a line.
std::string github_data(std::string_view text) {
  std::string out = percent_encoded(text, "%");
  for (size_t at = out.find("##["); at != std::string::npos; at = out.find("##[", at)) {
    out.insert(at + 2, " ");
  }
  return out;
}

}  // namespace

std::string github_command(std::string_view level, std::string_view title,
                           std::span<const std::string> lines) {
  std::string text = fmt::format("::{} title={}::", level, percent_encoded(title, "%:,["));
  for (const std::string& line : lines)
    text += (&line == lines.data() ? "" : "%0A") + github_data(line);
  return text + "\n";
}

std::string prometheus_label(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if (letter == '\\' || letter == '"') out += '\\';
    out += letter;
  }
  return out;
}

std::string prometheus_gauge(std::string_view name, std::string_view help) {
  return fmt::format("# HELP ferrings_{0} {1}\n# TYPE ferrings_{0} gauge\n", name, help);
}

std::string prometheus_gauge(std::string_view name, std::string_view help, int64_t value) {
  return prometheus_gauge(name, help) + fmt::format("ferrings_{} {}\n", name, value);
}

std::string junit_time(int64_t seconds) {
  const std::string time = iso_time(seconds);
  return time.substr(0, time.find('.'));
}

std::string nfd_expiry(int64_t written_at) {
  constexpr int64_t kLifeSeconds = 3600;
  return fmt::format("# +expiry-time={}Z\n", junit_time(written_at + kLifeSeconds));
}

std::string nfd_label(std::string_view name, std::string_view value) {
  constexpr size_t kLabelBytesMax = 63;
  std::string valid(value.substr(0, kLabelBytesMax));
  for (char& letter : valid) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-' && letter != '.')
      letter = '_';
  }
  valid.erase(valid.find_last_not_of("-_.") + 1);
  valid.erase(0, valid.find_first_not_of("-_."));
  return fmt::format("ferrings-{}={}\n", name, valid);
}

}  // namespace ferrings::reports
