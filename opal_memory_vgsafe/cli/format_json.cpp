#include <json/value.h>

#include "cli/files.h"
#include "cli/formats.h"

namespace vgsafe::cli {
namespace {

template <typename Items, typename Convert>
Json::Value array_of(const Items& items, const Convert& convert) {
  Json::Value array{Json::arrayValue};
  for (const auto& item : items) array.append(convert(item));
  return array;
}

void put_ranks(Json::Value& object, const RankSet& ranks) {
  object["ranks"] = ranks.list(Rank::kFirstJob);
  object["processes"] = ranks.size();
  for (const int job : ranks.jobs()) {
    if (job == Rank::kNoJob) object["pids"] = ranks.list(job);
    if (job > Rank::kFirstJob) object["spawned"][std::to_string(job)] = ranks.list(job);
  }
}

void put_place(Json::Value& object, const Frame& frame) {
  if (!frame.function.empty()) object["function"] = frame.function;
  if (!frame.path.empty()) object["file"] = frame.path;
  if (frame.line > 0) object["line"] = frame.line;
}

Json::Value stack_json(const Stack& stack) {
  return array_of(stack, [](const Frame& frame) {
    Json::Value object;
    put_place(object, frame);
    if (!frame.object.empty()) object["object"] = frame.object;
    object["address"] = frame.address;
    object["user"] = frame.users;
    return object;
  });
}

Json::Value problem_json(const Problem& problem) {
  Json::Value object;
  object["kind"] = problem.kind;
  object["message"] = problem.message;
  object["level"] = level_name(problem.severity);
  object["count"] = problem.count;
  if (problem.is_leak()) object["leaked_bytes"] = problem.leaked_bytes;
  put_ranks(object, problem.ranks);
  if (const Frame* frame = leading_frame(problem.stack)) put_place(object, *frame);
  if (!problem.source.empty()) object["source"] = problem.source;
  object["fingerprint"] = problem.fingerprint;
  object["known"] = problem.known;
  object["stack"] = stack_json(problem.stack);
  object["details"] = array_of(problem.details, [](const Detail& detail) {
    Json::Value remark;
    remark["text"] = detail.text;
    remark["stack"] = stack_json(detail.stack);
    return remark;
  });
  return object;
}

Json::Value failure_json(const Failure& failure) {
  Json::Value object;
  object["message"] = failure.what;
  put_ranks(object, failure.ranks);
  if (!failure.file.empty()) object["see"] = failure.file;
  object["stack"] = stack_json(failure.stack);
  return object;
}

Json::Value heap_json(const HeapProfile& heap) {
  Json::Value object;
  put_ranks(object, RankSet{heap.rank});
  object["file"] = heap.file;
  object["time_unit"] = heap.time_unit;
  object["peak_bytes"] = heap.peak.bytes;
  object["peak_time"] = heap.peak.time;
  object["times"] = array_of(heap.points, [](const auto& point) { return point.time; });
  object["bytes"] = array_of(heap.points, [](const auto& point) { return point.bytes; });
  object["holders"] = array_of(heap.holders, [](const HeapProfile::Holder& holder) {
    Json::Value share;
    share["place"] = holder.place;
    share["bytes"] = holder.bytes;
    return share;
  });
  return object;
}

Json::Value tool_file_json(const ToolFile& file) {
  Json::Value object;
  put_ranks(object, RankSet{file.rank});
  object["file"] = file.file;
  return object;
}

}  // namespace

std::string as_json(const Report& report) {
  Json::Value document = new_document(kReportFormat);
  document["outcome"] = report.outcome();
  document["summary"] = report.summary();
  document["tool"] = report.tool;
  document["command"] = report.command;
  document["folder"] = report.folder;
  put_ranks(document, report.ranks);
  put_ranks(document["checked"], report.checked);
  document["problems"] = array_of(report.problems, problem_json);
  document["failures"] = array_of(report.failures, failure_json);
  document["heaps"] = array_of(report.heaps, heap_json);
  document["profiles"] = array_of(report.tool_files, tool_file_json);
  document["notes"] = array_of(report.notes, [](const std::string& note) { return note; });
  return json_text(document);
}

}  // namespace vgsafe::cli
