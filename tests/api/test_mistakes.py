"""Each common mistake gets one compiler error, which says what is expected. usage: test_mistakes.py COMPILER"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILER = sys.argv.pop(1)

PRELUDE = """
#include <xfuture/api/router.hpp>
#include <xfuture/api/json.hpp>
namespace api = xf::api;
struct order { int id; };
struct built { explicit built(int); };
struct holds_pointer { int* place; };
struct derived : order { int more; };
struct nested { order inner; };
struct checks { int id; bool validate() const; };
struct renamed { int id; };
struct constant { const int id = 0; };
template <> struct xf::reflect::describe<renamed> { static constexpr field fields[] = {{"di", "ID"}}; };
void add(api::router app) {
"""

# A statement, what its error says, and a name that the compiler must show with it.
MISTAKES = (
    ('app.post("/", [](order) {});', "a typed handler takes api::path", "order"),
    ('app.get("/", [](auto id, auto other) {});', "whose parameters are not auto", ""),
    ('app.get("/", [] { return "text"; });', "has no form in JSON", "const char"),
    ('app.post("/", [](api::body<holds_pointer>) {});', "has no form in JSON", "int *"),
    ('app.post("/", [](api::body<built>) {});', "has no form in JSON", "built"),
    ('app.post("/", [](api::body<checks>) {});', "validate() takes nothing, returns void", "checks"),
    ('app.get("/{id}", [](api::path<order>) {});', "api::path takes a number", "order"),
    ('app.get("/", [](api::query<int>) {});', "api::query and api::form take a struct", "int"),
    ('app.get("/", [](api::query<nested>) {});', "api::query and api::form take a struct", "nested"),
    ('app.get("/", [](api::header<"A", order>) {});', "api::header takes a number", "order"),
    ("api::to_json(derived());", "has no form in JSON", "derived"),
    ('api::from_json<constant>("");', "has no form in JSON", "constant"),
    ("api::to_json(std::variant<order, nested>());", "must be different types of JSON", "nested"),
    ("api::to_json(renamed());", "names a member that this type does not have", "renamed"),
    ("api::between<int, 9, 1> backwards;", "the least and the greatest value", "api::between"),
)


class Mistakes(unittest.TestCase):
    def test_each_mistake_gets_one_error_that_explains_it(self):
        source = PRELUDE + "".join(statement + "\n" for statement, _, _ in MISTAKES) + "}\n"
        folders = [f"-I{folder}" for folder in ROOT.glob("*/include")]
        output = subprocess.run([COMPILER, "-std=c++20", "-fsyntax-only", *folders, "-x", "c++", "-"], input=source,
                                capture_output=True, text=True).stderr
        errors = re.findall(r"\d: error: (.*)", output)
        self.assertEqual(len(errors), len(MISTAKES), output)
        for _, words, name in MISTAKES:
            wanted = sum(words == other for _, other, _ in MISTAKES)
            self.assertEqual(sum(words in error for error in errors), wanted, f"{words}\n{output}")
            # g++ names the type on a line of its own.
            places = [error for error in errors if words in error] if "due to requirement" in output else [output]
            self.assertIn(name.replace(" ", ""), "".join(places).replace(" ", ""), output)


if __name__ == "__main__":
    unittest.main()
