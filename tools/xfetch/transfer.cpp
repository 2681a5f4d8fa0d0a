#include "transfer.hpp"

#include <unistd.h>

#include <filesystem>

#include <xfuture/core.hpp>

#include "file_names.hpp"
#include "payload.hpp"
#include "progress_bar.hpp"
#include "record.hpp"
#include "retries.hpp"
#include "text.hpp"
#include "urls.hpp"
#include "write_out.hpp"

namespace xfetch {
namespace {

namespace http = xf::http;

using next_wait = std::optional<xf::clock::duration>;

http::body without_size(http::body content) {
  return http::body::from_reader([kept = std::move(content)]() mutable { return kept.read(); });
}

// After a 101, curl prints whatever else the server sends.
http::body rest_of_connection(http::response& switched, xf::clock::time_point deadline) {
  return http::body::from_reader(
      [link = http::take_connection(switched), deadline] { return xf::timeout(link.receive(), deadline); });
}

std::optional<xf::bytes> next_piece(http::body& content, std::optional<progress_bar>& bar) {
  auto reading = content.read();
  while (bar && reading.wait_for(progress_bar::time_between_frames) != xf::wait_status::ok) bar->add(0);
  return std::move(reading).get();
}

// Whether the answer to a request for the bytes from `offset` says that there are no more.
bool is_complete_at(const http::response& answer, std::uint64_t offset) {
  if (answer.status() == 200) return whole_number(answer.header("content-length").value_or("")) == offset;
  const std::string_view range = answer.header("content-range").value_or("");
  return answer.status() == 416 && whole_number(range.substr(range.rfind('/') + 1)).value_or(offset) == offset;
}

bool starts_at(const http::response& answer, std::uint64_t offset) {
  std::string_view range = answer.header("content-range").value_or("");
  range.remove_prefix(std::min(range.find_first_of("0123456789*"), range.size()));
  return answer.status() / 100 == 2 && whole_number(cut(range, '-')) == offset;
}

// All the attempts at one URL.
class transfer {
 public:
  transfer(session& shared, std::size_t index)
      : shared_(shared), given_(shared.given), index_(index), upload_(upload_for(given_, index)), retries_(given_) {}

  exit_code run() {
    while (const next_wait wait = attempt()) {
      if (!given_.silent) {
        const auto tenths = std::chrono::ceil<std::chrono::duration<long, std::deci>>(*wait).count();
        xf::log(xf::log_level::warning, end_.message + "; trying again in " + std::to_string(tenths / 10) + '.' +
                                            std::to_string(tenths % 10) + " s");
      }
      xf::sleep(*wait).get();
    }
    if (end_.code != exit_code::success) shared_.complain(end_.message.c_str());
    if (path_ != "-") end_.file = path_;
    if (!shared_.common.format.empty()) write_out(shared_.common.format, given_, index_, *seen_, end_);
    return end_.code;
  }

 private:
  next_wait attempt() {
    seen_ = std::make_shared<record>(given_);
    end_ = {};
    sink_.reset();
    has_written_ = goes_on_from_offset_ = false;
    bool was_refused = false;
    try {
      return exchange();
    } catch (const failure& own) {
      end_ = {own.code, own.what()};
    } catch (const xf::exception& thrown) {
      end_ = {code_of(thrown.error()), thrown.what()};
      was_refused = thrown.error().code() == std::errc::connection_refused;
    }
    return can_repeat() ? retries_.after(end_.code, was_refused) : std::nullopt;
  }

  exit_code code_of(const xf::error& cause) const {
    if (seen_->refused_scheme) return exit_code::forbidden_scheme;
    if (seen_->status == 101) return cause.is(xf::error_kind::timeout) ? exit_code::timeout : exit_code::broken;
    return code_for(cause);
  }

  // What a pipe has given or taken cannot be had back.
  bool can_repeat() const {
    if (upload_ != nullptr && is_stream(*upload_) && seen_->request_bytes != 0) return false;
    return !has_written_ || goes_on_from_offset_ || !sink_ || sink_->can_start_again();
  }

  next_wait exchange() {
    const std::string url = whole_url(given_, index_);
    check_url(url);
    if (path_.empty()) choose_path();
    xf::result<http::response> outcome = ask(url).result();
    if (shared_.head_file) shared_.head_file->write_text(seen_->heads);
    if (const next_wait wait = outcome && can_repeat() ? retries_.after(outcome.value()) : std::nullopt) {
      end_.message = about_status();
      return wait;
    }
    if (outcome || !path_.empty()) open_sink();
    if ((given_.include || given_.head) && sink_ && !seen_->heads.empty()) {
      sink_->write_text(seen_->heads);
      note_written();
    }
    take(std::move(outcome).value());
    return std::nullopt;
  }

  void check_url(const std::string& url) {
    try {
      seen_->url = http::resolve_url(url, "");
    } catch (const xf::exception& refusal) {
      throw failure(exit_code::bad_url, refusal.what());
    }
    if (is_allowed(given_.allowed, seen_->url)) return;
    throw failure(exit_code::forbidden_scheme, "--proto forbids " + seen_->url.substr(0, seen_->url.find(':')));
  }

  bool has_remote_name() const {
    return index_ < given_.outputs.size() ? !given_.outputs[index_] : given_.all_remote_names;
  }
  std::string in_folder(const std::string& name) const {
    return given_.output_folder.empty() ? name : given_.output_folder + '/' + name;
  }

  // With -J, the path may stay empty until the server has named the file.
  void choose_path() {
    if (!has_remote_name()) {
      const std::string name = index_ < given_.outputs.size() ? *given_.outputs[index_] : "-";
      path_ = name == "-" ? name : in_folder(name);
    } else if (const std::string name = name_in_url(seen_->url); !name.empty()) {
      path_ = in_folder(name == "-" ? "./-" : name);
    } else if (!given_.name_from_server) {
      throw failure(exit_code::cannot_write, "the URL ends in no file name for -O; name one with -o");
    }
    if (!given_.resume_at || upload_ != nullptr || given_.head) return;
    std::error_code missing;
    const std::uint64_t size = path_ == "-" ? 0 : std::filesystem::file_size(path_, missing);
    offset_ = given_.resume_by_size && !missing ? size : *given_.resume_at;
  }

  void open_sink() {
    opening how = offset_ != 0 ? opening::append : opening::replace;
    const std::string name =
        given_.name_from_server && has_remote_name() ? name_in_disposition(seen_->disposition) : "";
    if (!name.empty()) {
      path_ = in_folder(name);
      server_chose_path_ = true;
    }
    if (server_chose_path_ && path_ != made_) how = opening::create;
    if (path_.empty() && has_remote_name()) {
      throw failure(exit_code::cannot_write,
                    "neither the URL nor the server gives a plain file name; name one with -o");
    }
    sink_.emplace(path_, how, given_.create_folders);
  }

  xf::xfuture<http::response> ask(const std::string& url) {
    const setup& common = shared_.common;
    http::request_options options = record::watching(seen_);
    options.headers = common.fields;
    if (offset_ != 0) options.headers.set("Range", "bytes=" + std::to_string(offset_) + '-');
    const char* const usual = upload_ != nullptr ? "PUT" : posts(given_) ? "POST" : given_.head ? "HEAD" : "GET";
    const std::string method = seen_->method = given_.method.empty() ? usual : given_.method;
    std::optional<http::typed_body> payload =
        upload_ != nullptr ? upload_of(given_, *upload_, options.headers) : payload_of(given_);
    if (!payload) return shared_.client.stream(method, url, {}, options);
    if (common.fields.get("transfer-encoding") == "chunked")
      payload->content = without_size(std::move(payload->content));
    seen_->body_size = payload->content.size();
    if (!seen_->body_size) seen_->body_size = whole_number(common.fields.get("content-length").value_or(""));
    if (payload->type.empty() || common.left_out.contains("content-type")) {
      return shared_.client.stream(method, url, std::move(payload->content), options);
    }
    return shared_.client.stream(method, url, std::move(*payload), options);
  }

  std::string about_status() const {
    return seen_->url.substr(0, seen_->url.find('?')) + ": the server answered " + std::to_string(seen_->status);
  }

  void take(http::response answer) {
    if (offset_ != 0 && is_complete_at(answer, offset_)) return;
    const bool fails = answer.status() >= 400 && (given_.fail || given_.fail_with_body);
    if (fails && (given_.fail || offset_ != 0)) throw failure(exit_code::bad_status, about_status());
    if (offset_ != 0 && !starts_at(answer, offset_)) {
      throw failure(exit_code::cannot_resume, about_status() + ", without the bytes from " + std::to_string(offset_));
    }
    if (answer.status() == 101) {
      const bool has_end = given_.max_time.count() != 0;
      answer.body() = rest_of_connection(answer, has_end ? seen_->start + given_.max_time : xf::clock::never);
    }
    const bool has_ranges = offset_ != 0 || (answer.status() == 200 && answer.header("accept-ranges") == "bytes");
    goes_on_from_offset_ = given_.resume_at && upload_ == nullptr && has_ranges;
    save(answer.body());
    if (fails) throw failure(exit_code::bad_status, about_status());
  }

  void note_written() {
    has_written_ = true;
    made_ = path_;
  }

  void save(http::body& content) {
    const auto check_size = [this](std::uint64_t size) {
      if (!given_.max_size || size <= *given_.max_size) return;
      throw failure(exit_code::too_large, "the body is larger than --max-filesize");
    };
    check_size(content.size().value_or(0));
    std::optional<progress_bar> bar;
    if (!given_.silent && !given_.no_progress && sink_->is_file() && ::isatty(STDERR_FILENO) != 0) {
      bar.emplace(content.size());
    }
    std::uint64_t total = 0;
    while (const std::optional<xf::bytes> piece = next_piece(content, bar)) {
      check_size(total += piece->size());
      sink_->write(piece->view());
      note_written();
      if (goes_on_from_offset_) offset_ += piece->size();
      if (bar) bar->add(piece->size());
    }
    const std::string trailers = lines_for(content.trailers());
    if (given_.include) sink_->write_text(trailers);
    if (shared_.head_file) shared_.head_file->write_text(trailers);
    sink_->finish();
  }

  session& shared_;
  const flags& given_;
  const std::size_t index_;
  const std::string* const upload_;
  retries retries_;
  std::string path_;
  bool server_chose_path_ = false;  // in this attempt or an earlier one
  std::string made_;                // the file that an earlier attempt wrote, which a later one may replace
  std::uint64_t offset_ = 0;        // where a download resumes

  // Of the latest attempt.
  std::shared_ptr<record> seen_;
  std::optional<output> sink_;
  ending end_;
  bool has_written_ = false;
  bool goes_on_from_offset_ = false;  // the next attempt asks only for what this one did not get
};

}  // namespace

session::session(const flags& its_flags) : given(its_flags), common(given), client(common.options) {
  if (!given.head_file.empty()) head_file.emplace(given.head_file).write({});
}

void session::complain(const char* message) const {
  if (!given.silent || given.show_error) xf::log(xf::log_level::error, message);
}

exit_code fetch(session& shared, std::size_t index) { return transfer(shared, index).run(); }

}  // namespace xfetch
