// The calls that save and restore variables.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "c/bindings.h"
#include "c/calls.h"
#include "c/option_names.h"
#include "tfckpt/status_macros.h"

struct tfckpt_saver {
  tfckpt::Saver saver;
  tfckpt::RestoreOptions resume;
  std::optional<tfckpt::RestoreReport> report = {};
  tfckpt::OverlappedSave overlapped = {};
};

namespace tfckpt::c {
namespace {

absl::Status give_report(const RestoreReport& report, tfckpt_strings** result) {
  Pairs pairs;
  pairs.add("text", report.to_string());
  pairs.add("prefix", report.prefix);
  pairs.add("init_prefix", report.init_prefix);
  pairs.add("step", std::to_string(report.step));
  pairs.add_each("restored", report.restored);
  pairs.add_each("missing", report.missing);
  pairs.add_each("mismatched", report.mismatched);
  pairs.add_each("excluded", report.excluded);
  pairs.add_each("unused", report.unused);
  pairs.add_each("nan", report.nan);
  for (const SkippedCheckpoint& skipped : report.skipped) pairs.add("skipped", skipped.prefix);
  return pairs.give(result);
}

absl::Status keep_report(absl::StatusOr<RestoreReport> report, tfckpt_saver& saver, int64_t& step) {
  TFCKPT_ASSIGN_OR_RETURN(saver.report, std::move(report));
  step = saver.report->step;
  return absl::OkStatus();
}

// What every kind of save shares.
int call_to_save(tfckpt_saver* saver, const tfckpt_option* options,
                 absl::FunctionRef<absl::Status(const SaveOptions&)> save) {
  return call({{"saver", saver}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<SaveOptions>(options));
    return save(parsed);
  });
}

// For the kinds that may decline.
int call_to_start(tfckpt_saver* saver,
                  absl::StatusOr<bool> (Saver::*start)(int64_t, const SaveOptions&), int64_t step,
                  const tfckpt_option* options, int* started) {
  bool did = false;
  const int code = call_to_save(saver, options, [&](const SaveOptions& parsed) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(did, (saver->saver.*start)(step, parsed));
    return absl::OkStatus();
  });
  if (started != nullptr) *started = did ? 1 : 0;
  return code;
}

}  // namespace

TFCKPT_C_API int tfckpt_restore(const tfckpt_variables* variables, const char* path,
                                const tfckpt_option* options, tfckpt_strings** report) {
  cleared(report);
  return call({{"variables", variables}, {"path", path}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(auto parsed, options_from<RestoreOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(const RestoreReport result,
                            Restorer(variables->variables, std::move(parsed)).restore(path));
    return report != nullptr ? give_report(result, report) : absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_export_safetensors(const tfckpt_variables* variables, const char* path,
                                           const tfckpt_option* options) {
  return call({{"variables", variables}, {"path", path}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<SafetensorsOptions>(options));
    return export_safetensors(variables->variables, path, parsed);
  });
}

TFCKPT_C_API int tfckpt_saver_open(const tfckpt_variables* variables, const char* prefix,
                                   const tfckpt_option* options, tfckpt_saver** saver) {
  const auto open = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(auto parsed, options_from<OpenOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(Saver opened,
                            Saver::open(variables->variables, prefix, std::move(parsed.saver)));
    *saver = new tfckpt_saver{std::move(opened), std::move(parsed.resume)};
    return absl::OkStatus();
  };
  return call({{"variables", variables}, {"prefix", prefix}, {"saver", cleared(saver)}}, open);
}

TFCKPT_C_API int tfckpt_saver_close(tfckpt_saver* saver) {
  const std::unique_ptr<tfckpt_saver> owner(saver);
  return saver != nullptr ? tfckpt_saver_wait(saver) : TFCKPT_OK;
}

TFCKPT_C_API int tfckpt_saver_restore_latest(tfckpt_saver* saver, int64_t* step) {
  return call({{"saver", saver}, {"step", step}}, [&] {
    return keep_report(saver->saver.restore_latest(saver->resume), *saver, *step);
  });
}

TFCKPT_C_API int tfckpt_saver_rewind_to(tfckpt_saver* saver, const char* path, int64_t* step) {
  return call({{"saver", saver}, {"path", path}, {"step", step}}, [&] {
    return keep_report(saver->saver.rewind_to(path, saver->resume), *saver, *step);
  });
}

TFCKPT_C_API int tfckpt_saver_report(const tfckpt_saver* saver, tfckpt_strings** report) {
  return call({{"saver", saver}, {"report", cleared(report)}}, [&] {
    if (!saver->report) return absl::FailedPreconditionError("this saver has restored nothing");
    return give_report(*saver->report, report);
  });
}

TFCKPT_C_API int tfckpt_saver_save(tfckpt_saver* saver, int64_t step) {
  return tfckpt_saver_save_with(saver, step, nullptr);
}

TFCKPT_C_API int tfckpt_saver_save_with(tfckpt_saver* saver, int64_t step,
                                        const tfckpt_option* options) {
  return call_to_save(saver, options, [&](const SaveOptions& parsed) {
    return saver->saver.save(step, parsed).status();
  });
}

TFCKPT_C_API int tfckpt_saver_save_async(tfckpt_saver* saver, int64_t step,
                                         const tfckpt_option* options) {
  return call_to_save(saver, options, [&](const SaveOptions& parsed) {
    return saver->saver.save_async(step, parsed);
  });
}

TFCKPT_C_API int tfckpt_saver_try_save_async(tfckpt_saver* saver, int64_t step,
                                             const tfckpt_option* options, int* started) {
  return call_to_start(saver, &Saver::try_save_async, step, options, started);
}

TFCKPT_C_API int tfckpt_saver_save_if_due(tfckpt_saver* saver, int64_t step,
                                          const tfckpt_option* options, int* started) {
  return call_to_start(saver, &Saver::save_if_due, step, options, started);
}

TFCKPT_C_API int tfckpt_saver_stop_on_signals(tfckpt_saver* saver, const int* signals,
                                              size_t count) {
  if (count == 0) return call({{"saver", saver}}, [&] { return saver->saver.stop_on_signals(); });
  return call({{"saver", saver}, {"signals", signals}}, [&] {
    return saver->saver.stop_on_signals(std::vector<int>(signals, signals + count));
  });
}

TFCKPT_C_API int tfckpt_saver_save_overlapped(tfckpt_saver* saver, int64_t step,
                                              const tfckpt_option* options) {
  return call_to_save(saver, options, [&](const SaveOptions& parsed) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(saver->overlapped, saver->saver.save_overlapped(step, parsed));
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_saver_before_update(tfckpt_saver* saver) {
  return call({{"saver", saver}}, [&] {
    saver->overlapped.before_update();
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_saver_wait(tfckpt_saver* saver) {
  return call({{"saver", saver}}, [&] { return saver->saver.wait(); });
}

TFCKPT_C_API int tfckpt_saver_wait_local(tfckpt_saver* saver) {
  return call({{"saver", saver}}, [&] { return saver->saver.wait_local(); });
}

TFCKPT_C_API int tfckpt_saver_mirrored_step(const tfckpt_saver* saver, int64_t* step) {
  if (step != nullptr) *step = -1;
  return call({{"saver", saver}, {"step", step}}, [&] {
    const MirrorStatus mirror = saver->saver.mirror_status();
    *step = mirror.mirrored_step.value_or(-1);
    return mirror.error;
  });
}

}  // namespace tfckpt::c
