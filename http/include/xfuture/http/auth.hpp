#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/http/middleware.hpp>

namespace xf::http {

/// Who sent a request. Authentication leaves it there, for `req.get<http::principal>()`.
struct principal {
  std::string name;
};

/// `basic_auth` verifies a hash of bcrypt (`$2y$`, `$2b$`, `$2a$`), yescrypt (`$y$`, `$gy$`), scrypt (`$7$`), SHA-crypt
/// (`$5$`, `$6$`) or MD5-crypt (`$1$`, `$apr1$`). It refuses any other hash at the start, such as `{SHA}`, `$argon2id$`
/// or DES crypt, as it does a damaged one or a whole line of an htpasswd file. Any other text, bare hexadecimal too, is
/// the password itself.
struct credential {
  std::string name;
  std::string secret;  ///< a password, a hash of one as `htpasswd` or `crypt` makes it, or a token
};

struct basic_auth_options {
  std::vector<credential> users = {};
  /// Decides on a name and password that are not among `users`. On the request's loop, and cancelled with the request.
  std::function<xfuture<bool>(std::string name, std::string password)> check = {};
  std::string realm = "restricted";
};

struct bearer_auth_options {
  std::vector<credential> tokens = {};
  /// Names the holder of a token that is not among `tokens`, or gives nothing to refuse it. It runs as that above does.
  std::function<xfuture<std::optional<std::string>>(std::string token)> check = {};
  std::string realm = "restricted";
};

/// Both answer 401 to a request without good credentials. The time that they take tells nothing about a listed secret.
/// They throw an `argument` error if nobody could get in, or if a secret is empty or could never be sent.
/// Two `Authorization` fields get a 401 too. The field stays in the request, so a proxy passes it on.
///
/// Hashes are verified on the blocking pool, and a request that finds 64 verifications under way gets a 503. A success
/// is remembered for a minute. Cancelling a request waits for a hash that is being computed for it. This call blocks
/// for one hash of each cost, and throws for a secret that looks like a hash and cannot be verified.
/// Requests that bring the same credentials at once share one verification, and a refusal takes as long whether or not
/// the user exists. Hashes run on half of the processors, and on four at most.
middleware basic_auth(basic_auth_options options);
/// It also throws for a token that looks like a hash.
middleware bearer_auth(bearer_auth_options options);

}  // namespace xf::http
