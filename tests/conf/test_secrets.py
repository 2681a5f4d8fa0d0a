"""However a secret is misplaced in xfserve's file, the refusal names the place and does not show the secret."""

from __future__ import annotations

import unittest

from programs import ANY_PORT, ProgramTest

SECRET = "7531864"


class Secrets(ProgramTest):
    def check_hidden(self, place: str, **members: object) -> None:
        with self.subTest(members):
            complaint = self.complaint_of("xfserve", "--check", self.configure(**members))
            self.assertIn(place, complaint)
            self.assertNotIn(SECRET[:4], complaint)

    def check_route(self, place: str, **members: object) -> None:
        self.check_hidden("routes[0]." + place, routes=[{"path": "/", **members}])

    def test_a_refused_redis_address_is_not_shown(self) -> None:
        for address in (f"redis://:{SECRET}@cache:6379", f"rediss://ann:{SECRET}/#@cache", f"ann:{SECRET}@cache:6379",
                        f"{SECRET}@cache:6379", f"cache:6379,password={SECRET}", f"redis://cache?auth={SECRET}",
                        f"cache:6379:{SECRET}", f"ann:{SECRET}", f"unix:///run/redis.sock?password={SECRET}",
                        f"unix://ann:{SECRET}@/run/redis.sock"):
            for redis in (address, {"address": address}):
                self.check_route("websocket.redis", websocket={"mode": "topics", "redis": redis})

    def test_the_password_in_a_refused_url_is_not_shown(self) -> None:
        for url in (f"htp://ann:{SECRET}@app", f"ann:{SECRET}@app:80", f"http://ann:{SECRET}@app:http",
                    f"http://ann:{SECRET}/a@b@app", f"ftp://ann:{SECRET * 20}@app"):
            for proxy in (url, {"upstreams": url}, {"upstreams": [url]}):
                self.check_route("proxy", proxy=proxy)
            self.check_hidden("listeners[0].address", listeners=[{"address": url}])

    def test_a_secret_in_the_wrong_form_is_not_shown(self) -> None:
        for options in (SECRET, int(SECRET), {"users": {f"ann:{SECRET}": ""}}, {"users": {f"ann:{SECRET}": True}},
                        {"users": [f"ann:{SECRET}"]}, {"users": {"ann": SECRET + "\n"}}):
            self.check_hidden("middleware.basic_auth", middleware={"basic_auth": options})
        for options in (SECRET, {"tokens": SECRET}, {"tokens": {"a": SECRET, "b": SECRET}}):
            self.check_hidden("middleware.bearer_auth", middleware={"bearer_auth": options})
        redis = {"address": "cache:6379", "password_file": int(SECRET)}
        self.check_route("websocket.redis.password_file", websocket={"mode": "topics", "redis": redis})

    def test_a_private_key_in_place_of_its_path_is_not_shown(self) -> None:
        key = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"
        self.check_hidden("tls.key", listeners=[{**ANY_PORT, "tls": {**self.make_certificate("own"), "key": key}}])


if __name__ == "__main__":
    unittest.main()
