// Field numbers are those of pprof's profile.proto.
#define ZLIB_CONST
#include <zlib.h>

#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "reporters/export/formats.h"
#include "reporters/printable.h"

namespace vramtrace::reporters {
namespace {

using model::kValues;
using model::Profile;

using protozero::pbf_writer;

// NOLINTBEGIN(performance-enum-size): protozero takes tags of this type.
enum ProfileField : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kDefaultSampleType = 14,
};
enum ValueTypeField : uint32_t { kType = 1, kUnit = 2 };
enum SampleField : uint32_t { kLocationIds = 1, kSampleValues = 2, kLabel = 3 };
enum LabelField : uint32_t { kKey = 1, kText = 2 };
enum MappingField : uint32_t { kId = 1, kBinary = 5, kHasFunctions = 7, kHasFileNames = 8, kHasLines = 9 };
enum LocationField : uint32_t { kMappingId = 2, kLine = 4 };
enum LineField : uint32_t { kFunctionId = 1, kLineNumber = 2 };
enum FunctionField : uint32_t { kName = 2, kFileName = 4 };
// NOLINTEND(performance-enum-size)

constexpr uint64_t kOnlyMapping = 1;

void write_gzipped(std::ostream& out, const std::string& bytes) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  z_stream stream{};
  if (bytes.size() > UINT32_MAX / 2 || deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow,
                                                    MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::runtime_error("the profile is too large to compress: add --own-frames or --rank");
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);  // With room for the bound, one call finishes.
  out.write(packed.data(), static_cast<std::streamsize>(stream.total_out));
  deflateEnd(&stream);
}

class Encoder {
 public:
  explicit Encoder(const Profile& profile) : profile_(profile) { index_of(""); }

  std::string encode(size_t default_value) && {
    for (size_t value = 0; value < kValues.size(); ++value) {
      if (kValues[value].of_tensors && !profile_.has_tensors) continue;
      pbf_writer type(message_, kSampleType);
      type.add_int64(kType, index_of(kValues[value].name));
      type.add_int64(kUnit, index_of(kValues[value].unit));
      ++value_count_;
    }
    message_.add_int64(kDefaultSampleType, index_of(kValues[default_value].name));
    add_mapping();
    for (size_t index = 0; index < profile_.locations.size(); ++index) add_location(index);
    for (const auto& [sample, values] : profile_.samples) add_sample(sample, values.data());
    for (const std::string_view text : strings_) message_.add_string(kStringTable, printable(text));
    return std::move(bytes_);
  }

 private:
  int64_t index_of(std::string_view text) {
    const auto [entry, added] = indices_.try_emplace(text, strings_.size());
    if (added) strings_.push_back(text);
    return entry->second;
  }

  // It keeps pprof from looking for binaries to take names from.
  void add_mapping() {
    pbf_writer mapping(message_, kMapping);
    mapping.add_uint64(kId, kOnlyMapping);
    mapping.add_int64(kBinary, index_of(profile_.program));
    for (const MappingField field : {kHasFunctions, kHasFileNames, kHasLines}) mapping.add_bool(field, true);
  }

  uint64_t function_id(const Profile::Location& place) {
    const auto [entry, added] =
        functions_.try_emplace({index_of(place.function), index_of(place.file)}, functions_.size() + 1);
    if (added) {
      pbf_writer function(message_, kFunction);
      function.add_uint64(kId, entry->second);
      function.add_int64(kName, entry->first.first);
      function.add_int64(kFileName, entry->first.second);
    }
    return entry->second;
  }

  void add_location(size_t index) {
    const uint64_t function = function_id(profile_.locations[index]);
    pbf_writer location(message_, kLocation);
    location.add_uint64(kId, index + 1);
    location.add_uint64(kMappingId, kOnlyMapping);
    pbf_writer line(location, kLine);
    line.add_uint64(kFunctionId, function);
    line.add_int64(kLineNumber, profile_.locations[index].line);
  }

  void add_sample(const Profile::Sample& sample, const int64_t* values) {
    pbf_writer message(message_, kSample);
    {
      protozero::packed_field_uint64 ids(message, kLocationIds);
      for (const uint32_t index : sample.stack) ids.add_element(index + 1);
    }
    message.add_packed_int64(kSampleValues, values, values + value_count_);
    const auto add_label = [&](std::string_view key, std::string_view text) {
      pbf_writer label(message, kLabel);
      label.add_int64(kKey, index_of(key));
      label.add_int64(kText, index_of(text));
    };
    add_label("kind", sample.kind);
    add_label("owner", sample.owner);
    add_label("site", sample.site);
    if (!sample.role.empty()) add_label("role", sample.role);
    if (!sample.module.empty()) add_label("module", sample.module);
  }

  const Profile& profile_;
  std::string bytes_;
  pbf_writer message_{bytes_};
  size_t value_count_ = 0;
  std::vector<std::string_view> strings_;
  std::map<std::string_view, int64_t> indices_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
};

}  // namespace

void write_pprof(std::ostream& out, const Profile& profile, size_t value) {
  write_gzipped(out, Encoder(profile).encode(value));
}

}  // namespace vramtrace::reporters
