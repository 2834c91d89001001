#include <expat.h>
#include <fmt/core.h>

#include <exception>
#include <memory>
#include <set>

#include "ferrings/doctor/feeds/readers.h"
#include "ferrings/reports/text.h"

namespace ferrings::feeds {
namespace {

std::string attribute(const XML_Char** attributes, std::string_view name) {
  for (; *attributes != nullptr; attributes += 2) {
    if (attributes[0] == name) return attributes[1];
  }
  return {};
}

// "kernel", or that of a later branch such as "kernel6.12".
bool is_amazon_kernel(std::string_view package) {
  constexpr std::string_view kName = "kernel";
  return package == kName ||
         (package.starts_with(kName) && KernelVersion::parse(package.substr(kName.size())));
}

class UpdateinfoReader {
 public:
  UpdateinfoReader(Document& document, Harvest& harvest) : document_(document), harvest_(harvest) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), call<&UpdateinfoReader::start>,
                          call<&UpdateinfoReader::end>);
    XML_SetCharacterDataHandler(parser_.get(), call<&UpdateinfoReader::text>);
    XML_SetStartDoctypeDeclHandler(parser_.get(), call<&UpdateinfoReader::doctype>);
  }

  bool read() {
    for (bool more = true; more;) {
      const std::string_view block = document_.block();
      more = !block.empty();
      const auto status =
          XML_Parse(parser_.get(), block.data(), static_cast<int>(block.size()), more ? 0 : 1);
      if (error_) std::rethrow_exception(error_);
      if (foreign_) return false;
      if (status != XML_STATUS_OK) {
        throw FeedError(fmt::format("line {}: not valid XML: {}",
                                    XML_GetCurrentLineNumber(parser_.get()),
                                    XML_ErrorString(XML_GetErrorCode(parser_.get()))));
      }
      if (more) document_.read_block();
    }
    return from_amazon_;
  }

 private:
  static constexpr size_t kDepthMax = 64;
  static constexpr size_t kIdBytesMax = 1000;
  static constexpr size_t kKernelsMax = 100;

  struct Update {
    std::string id;
    std::set<std::string> cves;
    std::set<std::string> kernels;
  };

  // An exception must not unwind through Expat's C frames.
  template <auto Handler, typename... Arguments>
  static void call(void* self, Arguments... arguments) {
    auto& reader = *static_cast<UpdateinfoReader*>(self);
    if (reader.error_ || reader.foreign_) return;
    reader.document_.note_token();
    try {
      (reader.*Handler)(arguments...);
    } catch (...) {
      reader.error_ = std::current_exception();
    }
    if (reader.error_ || reader.foreign_) XML_StopParser(reader.parser_.get(), XML_FALSE);
  }

  // updateinfo.xml has none, so no entity is ever expanded.
  void doctype(const XML_Char* /*name*/, const XML_Char* /*system_id*/,
               const XML_Char* /*public_id*/, int /*has_subset*/) {
    foreign_ = true;
  }

  void start(const XML_Char* element, const XML_Char** attributes) {
    const std::string_view name = element;
    if (++depth_ > kDepthMax)
      throw FeedError(fmt::format("nested more than {} levels deep", kDepthMax));
    foreign_ = depth_ == 1 && name != "updates";
    in_id_ = depth_ == 3 && name == "id";
    if (name == "reference") {
      if (std::string id = attribute(attributes, "id"); harvest_.wants(id)) {
        update_.cves.insert(std::move(id));
      }
    } else if (name == "package") {
      add_package(attributes);
    }
  }

  void add_package(const XML_Char** attributes) {
    const std::string release = attribute(attributes, "release");
    // Other distributions write this format too.
    if (!release.contains(".amzn")) return;
    from_amazon_ = true;
    if (!is_amazon_kernel(attribute(attributes, "name"))) return;
    update_.kernels.insert(
        (attribute(attributes, "version") + "-" + release).substr(0, kIdBytesMax));
    if (update_.kernels.size() > kKernelsMax) {
      throw FeedError(fmt::format("an update has more than {} kernels", kKernelsMax));
    }
  }

  void text(const XML_Char* letters, int count) {
    if (in_id_ && update_.id.size() < kIdBytesMax)
      update_.id.append(letters, static_cast<size_t>(count));
  }

  void end(const XML_Char* /*element*/) {
    in_id_ = false;
    if (--depth_ != 1) return;
    const VendorStatement statement{.vendor = "amazon",
                                    .source = std::string(reports::trimmed(update_.id))};
    for (const std::string& cve : update_.cves) {
      for (const std::string& version : update_.kernels) harvest_.add_fix(cve, statement, version);
    }
    update_ = {};
  }

  Document& document_;
  Harvest& harvest_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{XML_ParserCreate(nullptr),
                                                                       XML_ParserFree};
  std::exception_ptr error_;
  Update update_;
  size_t depth_ = 0;
  bool in_id_ = false;
  bool foreign_ = false;
  bool from_amazon_ = false;
};

}  // namespace

bool read_amazon_updateinfo(Document& document, Harvest& harvest) {
  return UpdateinfoReader(document, harvest).read();
}

}  // namespace ferrings::feeds
