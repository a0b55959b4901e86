#include "JSONSyntax.h"

#include "Limits.h"
#include "kiln/Support/Parsing.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace kiln {

const JSON *JSON::find(StringRef name) const {
  auto found = std::ranges::find(children, name, &JSON::key);
  return found == children.end() ? nullptr : &*found;
}

std::string JSON::pointerTo(const char *place) const {
  auto after = std::ranges::upper_bound(children, place, {}, &JSON::where);
  if (after == children.begin())
    return "";
  const JSON &child = *--after;
  std::string step =
      kind == Object ? child.key : std::to_string(after - children.begin());
  return (nlohmann::json::json_pointer() / step).to_string() +
         child.pointerTo(place);
}

namespace {

/// The parser gives no positions, but how far it has read tells them: a value
/// starts at the first character after the previous token and its punctuation.
class TreeMaker : public nlohmann::json::json_sax_t {
public:
  explicit TreeMaker(StringRef text) : text(text), stream(text.str()) {}

  JSON run() {
    nlohmann::json::sax_parse(stream, this);
    return std::move(open.front().children.front());
  }

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t whole) override { return add(whole); }
  bool number_unsigned(uint64_t whole) override { return add(Whole(whole)); }
  bool number_float(double real, const std::string &) override {
    return add(real);
  }
  bool string(std::string &value) override { return add(std::move(value)); }
  bool binary(binary_t &) override { llvm_unreachable("text has no binary"); }
  bool start_object(size_t) override { return start(JSON::Object); }
  bool start_array(size_t) override { return start(JSON::Array); }
  bool end_object() override { return end(); }
  bool end_array() override { return end(); }

  bool key(std::string &name) override {
    advance();
    pendingKey = std::move(name);
    return true;
  }

  bool parse_error(size_t position, const std::string &,
                   const nlohmann::json::exception &error) override {
    failAt(text.substr(position - 1).begin(), "this is not valid JSON: {0}",
           reasonOf(error));
  }

private:
  /// Gives the start of the token that has just been read.
  const char *advance() {
    const char *where = text.take_back(unread).ltrim(" \t\r\n,:").begin();
    unread = std::max<std::streamsize>(stream.rdbuf()->in_avail(), 0);
    return where;
  }

  JSON make(JSON::Kind kind, Datum scalar) {
    return {
        kind, advance(), std::move(scalar), {}, std::exchange(pendingKey, {})};
  }

  bool add(Datum scalar) {
    open.back().children.push_back(make(JSON::Scalar, std::move(scalar)));
    return true;
  }

  bool start(JSON::Kind kind) {
    open.push_back(make(kind, {}));
    if (open.size() > limits::nesting + 1)
      failAt(open.back().where, "the text is nested more than {0} deep",
             limits::nesting);
    return true;
  }

  bool end() {
    advance();
    JSON closed = std::move(open.back());
    open.pop_back();
    open.back().children.push_back(std::move(closed));
    return true;
  }

  StringRef text;
  std::istringstream stream;
  size_t unread = text.size();
  /// The unfinished values, after one that holds the document.
  std::vector<JSON> open{1};
  std::string pendingKey;
};

} // namespace

JSON parseJSON(StringRef text) {
  // The parser would take it for the end of the text.
  if (size_t zero = text.find('\0'); zero != StringRef::npos)
    failAt(text.begin() + zero, "unexpected character U+0000");
  return TreeMaker(text).run();
}

} // namespace kiln
