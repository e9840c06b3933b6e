#include "transports/ucx_thresholds.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <utility>

#include "transports/loaded_library.h"
#include "transports/ucx_abi.h"

namespace vgsafe::transports::ucx {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

constexpr double kKibi = 1024;
constexpr double kMebi = kKibi * kKibi;
// Well past any automatic threshold.
constexpr double kLarge = kMebi;
// What UCX copies in one piece, on shared memory and on InfiniBand.
constexpr double kOneSegment = 8 * kKibi;

// The lowest figures that UCX assumes for any processor. Its second protocol engine, the default
// since 1.16, reckons with a faster lookup than its first.
constexpr double kCopyBandwidth = 5000 * kMebi;
constexpr double kFirstLookupTime = 180e-9;
constexpr double kSecondLookupTime = 50e-9;

std::string_view value_of(std::string_view configuration, const std::string& name) {
  for (const char* prefix : {"UCX_MPI_", "UCX_"}) {
    const std::string key = prefix + name + '=';
    const std::size_t at = configuration.find(key);
    if (at == std::string_view::npos) continue;
    configuration.remove_prefix(at + key.size());
    return configuration.substr(0, configuration.find('\n'));
  }
  return {};
}

double quantity(std::string_view text, Units units, double automatic) {
  if (text == "auto") return automatic;
  double number = 0;
  const char* end = std::from_chars(text.begin(), text.end(), number).ptr;
  for (const auto& [unit, factor] : units) {
    if (unit == std::string_view{end, text.end()}) return number * factor;
  }
  return 0;
}

// One size, or a list such as "intra:auto,inter:8K".
double least_size(std::string_view list, double automatic) {
  const Units units{{"", 1}, {"K", kKibi}, {"M", kMebi}, {"G", kMebi * kKibi}};
  const std::size_t comma = list.find(',');
  const std::string_view item = list.substr(0, comma);
  const double size = quantity(item.substr(item.find(':') + 1), units, automatic);
  if (comma == std::string_view::npos) return size;
  return std::min(size, least_size(list.substr(comma + 1), automatic));
}

// UCX registers a message once copying it would take longer than a lookup in its cache. Half of
// that size leaves room for the smaller terms of its model.
double automatic_threshold(std::string_view configuration) {
  const bool first_engine = value_of(configuration, "PROTO_ENABLE") == "n";
  const std::string_view lookup = value_of(configuration, "RCACHE_OVERHEAD");
  const double usual_lookup = first_engine ? kFirstLookupTime : kSecondLookupTime;
  return (lookup.empty() ? usual_lookup : quantity(lookup, {{"us", 1e-6}}, usual_lookup)) *
         quantity(value_of(configuration, "BCOPY_BW"),
                  {{"KBps", kKibi}, {"MBps", kMebi}, {"GBps", kMebi * kKibi}}, kCopyBandwidth) /
         2;
}

}  // namespace

Thresholds thresholds(std::string_view configuration) {
  const std::string_view protocols = value_of(configuration, "PROTOS");
  if (!protocols.empty() && protocols != "all") return {};
  const double automatic = automatic_threshold(configuration);
  double least = kLarge;
  for (const char* name : {"ZCOPY_THRESH", "RNDV_THRESH", "RNDV_SEND_NBR_THRESH",
                           "RNDV_THRESH_FALLBACK", "TM_THRESH"}) {
    least = std::min(least, least_size(value_of(configuration, name), automatic));
  }
  // Given a scheme, the second engine may use it from the first byte on.
  if (const auto scheme = value_of(configuration, "RNDV_SCHEME");
      !scheme.empty() && scheme != "auto") {
    least = std::min(least, least_size(value_of(configuration, "RNDV_THRESH"), 0));
  }
  double uncopied = kOneSegment + 1;
  for (const char* name : {"ZCOPY_THRESH", "RNDV_THRESH"}) {
    uncopied = std::min(uncopied, least_size(value_of(configuration, name), kLarge));
  }
  return {static_cast<std::size_t>(least), static_cast<std::size_t>(uncopied)};
}

Thresholds thresholds() {
  const LoadedLibrary library{kProtocolLibrary};
  const auto read = library.find<ReadConfig>("ucp_config_read");
  void* config = nullptr;
  if (read == nullptr || read("MPI", nullptr, &config) != 0) return {};

  char* text = nullptr;
  std::size_t size = 0;
  if (std::FILE* stream = open_memstream(&text, &size)) {
    library.find<PrintConfig>("ucp_config_print")(config, stream, "", kPrintValues);
    // Older versions keep this setting in a table of the device, which is not printed.
    if (std::getenv("UCX_RCACHE_OVERHEAD") != nullptr ||
        std::getenv("UCX_IB_RCACHE_OVERHEAD") != nullptr) {
      std::fputs("UCX_RCACHE_OVERHEAD=0us\n", stream);
    }
    std::fclose(stream);
  }
  library.find<ReleaseConfig>("ucp_config_release")(config);
  const Thresholds found = thresholds({text, size});
  std::free(text);
  return found;
}

}  // namespace vgsafe::transports::ucx
