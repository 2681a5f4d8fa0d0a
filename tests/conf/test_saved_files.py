"""The files that a configuration names, as people and their editors save them."""

from __future__ import annotations

import base64
import unicodedata
import unittest

from http_calls import fetch
from programs import ProgramTest


class SavedFiles(ProgramTest):
    def warning_for(self, **members: object) -> str:
        outcome = self.run_program("xfserve", "--check", self.configure(**members))
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return outcome.stderr.partition("server.json: ")[2].removesuffix(", so what is typed may not match\n")

    def test_a_secret_is_the_same_whatever_is_around_its_line(self) -> None:
        forms = ["sé same", "sé same\n", "\ufeffsé same\r\n", "sé same \t\n\n", "\nsé same\r", "\ufeff\r\nsé same"]
        for number, form in enumerate(forms):
            (self.site / str(number)).write_bytes(form.encode())
        users = {str(number): {"file": str(number)} for number in range(len(forms))}
        file = self.configure(middleware={"basic_auth": {"users": users}}, routes=[{"path": "/", "respond": {}}])
        with self.serving("xfserve", file) as server:
            for name in users:
                login = {"Authorization": "Basic " + base64.b64encode(f"{name}:sé same".encode()).decode()}
                self.assertEqual(fetch(server.urls[0], headers=login).status, 200, name)

    def test_text_that_only_looks_like_what_is_typed_is_a_warning(self) -> None:
        apart = "has an accent that is stored apart from its letter"
        for content, difference in {"sésame".encode("cp1252"): "is not UTF-8", b" sesame": "starts with a space",
                                    unicodedata.normalize("NFD", "sésame").encode(): apart}.items():
            (self.site / "password").write_bytes(content)
            self.assertEqual(self.warning_for(middleware={"basic_auth": {"users": {"ann": {"file": "password"}}}}),
                             f'middleware.basic_auth: the password of "ann" {difference}')
        (self.site / "users").write_text("zoe\u0308:$apr1$salt$" + "A" * 22, encoding="utf-8")
        self.assertEqual(self.warning_for(middleware={"basic_auth": {"htpasswd": "users"}}),
                         f'middleware.basic_auth: the name "zoe\u0308" {apart}')
        self.assertEqual(self.warning_for(routes=[{"path": "/café", "respond": {}},
                                                  {"path": "/cafe\u0301", "respond": {}}]),
                         f"routes[1]: its path {apart}")

    def test_a_page_is_called_utf_8_only_if_it_is(self) -> None:
        types = {"utf-8": "text/html; charset=utf-8", "cp1252": "text/html", "utf-16": "text/html"}
        routes: list[dict[str, object]] = []
        for encoding in types:
            (self.site / f"{encoding}.html").write_text("Désolé", encoding=encoding)
            routes += [{"path": f"/{encoding}", "respond": {"file": f"{encoding}.html"}},
                       {"path": f"/{encoding}/", "files": {"root": "."},
                        "middleware": {"error_pages": {"404": f"{encoding}.html"}}}]
        with self.serving("xfserve", self.configure(routes=routes)) as server:
            for encoding, wanted in types.items():
                for answer in (fetch(server.urls[0], f"/{encoding}"), fetch(server.urls[0], f"/{encoding}/absent")):
                    self.assertEqual((answer.headers["Content-Type"], answer.body.decode(encoding)), (wanted, "Désolé"))


if __name__ == "__main__":
    unittest.main()
