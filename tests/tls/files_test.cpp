// Loading certificates and keys, in the forms in which people have them.
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>
#include <map>

#include "tests/tls/helpers.hpp"

namespace xf::tls::test {
namespace {

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size()) {
    text.replace(at, old.size(), with);
  }
  return text;
}

std::string in_utf16(const std::string& text, bool big_endian) {
  std::string wide = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : text) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

std::map<std::string, std::string> as_people_save(const std::string& pem) {
  return {{"as it is", pem},
          {"by Notepad", "\xEF\xBB\xBF" + replaced(pem, "\n", "\r\n")},
          {"by PowerShell", in_utf16(replaced(pem, "\n", "\r\n"), false)},
          {"in big-endian UTF-16", in_utf16(pem, true)},
          {"with CR alone", replaced(pem, "\n", "\r")},
          {"with doubled line ends", replaced(pem, "\n", "\n\n")},
          {"indented", "    " + replaced(pem, "\n", "\n    ")},
          {"indented by tabs", '\t' + replaced(pem, "\n", " \n\t")},
          {"from a web page", "\xC2\xA0" + replaced(pem, "\n", "\n\xC2\xA0")},
          {"on one line", replaced(pem, "\n", " ")},
          {"with no last line end", pem.substr(0, pem.size() - 1)},
          {"under a title", "subject=CN = Zo\xC3\xAB\n\n" + pem}};
}

std::string der_of(const std::string& cert) {
  return written([&](BIO* out) { return i2d_X509_bio(out, certificate_of(cert).get()); });
}

std::string der_of_key(const std::string& key, const EVP_CIPHER* cipher = nullptr) {
  return written(
      [&](BIO* out) { return i2d_PKCS8PrivateKey_bio(out, key_of(key).get(), cipher, "secret", 6, nullptr, nullptr); });
}

std::string pkcs12_of(const identity& leaf, const std::string& issuer, const char* password) {
  const owned_certificate middle = certificate_of(issuer);
  STACK_OF(X509)* const chain = sk_X509_new_null();
  sk_X509_push(chain, middle.get());
  const std::unique_ptr<PKCS12, decltype(&PKCS12_free)> made(
      PKCS12_create(password, "", key_of(leaf.key).get(), certificate_of(leaf.cert).get(), chain, 0, 0, 0, 0, 0),
      PKCS12_free);
  sk_X509_free(chain);
  return written([&](BIO* out) { return i2d_PKCS12_bio(out, made.get()); });
}

std::string pkcs7_of(const strings& certificates, int (*write)(BIO*, const PKCS7*)) {
  const std::unique_ptr<PKCS7, decltype(&PKCS7_free)> made(PKCS7_new(), PKCS7_free);
  PKCS7_set_type(made.get(), NID_pkcs7_signed);
  PKCS7_content_new(made.get(), NID_pkcs7_data);
  for (const std::string& each : certificates) PKCS7_add_certificate(made.get(), certificate_of(each).get());
  return written([&](BIO* out) { return write(out, made.get()); });
}

struct short_chain {
  identity middle = issue("middle", {.issuer = &authority(), .is_authority = true});
  identity leaf = issue("leaf", {.names = "DNS:localhost", .issuer = &middle});
  std::string pem = leaf.cert + middle.cert;
};

/// The chain that a server would send, or why it does not load.
std::string loaded(const std::string& cert, const std::string& key, const std::string& password = {}) {
  std::string chain;
  const std::string refusal = thrown_message(
      [&] { chain = server_context::from_pem(cert, key, {.key_password = password}).certificate_pem(); });
  CHECK(ERR_peek_error() == 0);
  return refusal == "none" ? chain : refusal;
}

TEST_CASE("a certificate or key that cannot be loaded gets one line that names the file and the cause") {
  const scratch_directory files;
  const identity& good = local_identity();
  const std::string cert = files.write("cert.pem", good.cert);
  const std::string key = files.write("key.pem", good.key);
  const auto load = [](const std::string& cert_path, const std::string& key_path) {
    const std::string message = thrown_message([&] { server_context::from_files(cert_path, key_path); });
    CHECK(ERR_peek_error() == 0);
    return message;
  };
  const std::string bad = files.path("bad.pem");
  const std::string bad_cert = "load the certificate " + bad + ": ";
  const std::string bad_key = "load the key " + bad + ": ";

  CHECK(load(cert, key) == "none");
  CHECK(load(bad, key) == bad_cert + "No such file or directory");
  CHECK(load(cert, bad) == bad_key + "No such file or directory");
  CHECK(thrown_kind([&] { server_context::from_files(bad, key); }) == "not_found");
  CHECK_THAT(load(files.path(""), key), EndsWith("Is a directory"));
  CHECK(load("", key) == "load the certificate: the path is empty");
  CHECK(load(cert + '\0', key) == "load the certificate: the path holds a NUL");
  CHECK(load(cert, good.key) == "load the key: PEM text was given where a path belongs");

  const auto with = [&](const std::string& content) { return files.write("bad.pem", content); };
  CHECK(load(with(""), key) == bad_cert + "it is empty");
  CHECK(load(with("0\x82\x01 binary"), key) == bad_cert + "it is not PEM, DER or PKCS #12, or it is damaged");
  CHECK(load(cert, with("text")) == bad_key + "it is not PEM, DER or PKCS #12, or it is damaged");
  CHECK(load(with(good.cert + std::string(16 * mebibyte, '\n')), key) == bad_cert + "it is larger than 16 MiB");
  CHECK(load(with(good.key), key) == bad_cert + "it holds no certificate");
  CHECK(load(with(good.cert + good.cert.substr(0, 200)), key) ==
        bad_cert + "certificate 2 in it is damaged or cut short");
  CHECK(load(cert, with(good.cert)) == bad_key + "it holds no private key, or a damaged one");
  CHECK(load(cert, with(good.key.substr(0, 100))) == bad_key + "it holds no private key, or a damaged one");
  CHECK(load(cert, with(authority().key)) == bad_key + "it does not match the certificate " + cert);
  CHECK(load(with(good.cert + authority().cert), files.write("issuer.key", authority().key)) ==
        "load the key " + files.path("issuer.key") + ": it does not match the certificate " + bad);
  CHECK(load(with(der_of_key(good.key)), key) == bad_cert + "it holds no certificate");
  CHECK(load(cert, with(der_of(good.cert))) == bad_key + "it holds no private key, or a damaged one");

  // None of these may leave the chain short in silence.
  const std::string issuer = authority().cert;
  for (const std::string& second : {replaced(issuer, "-----", "\xE2\x80\x94\xE2\x80\x94"), issuer.substr(30),
                                    replaced(issuer, "-----BEGIN", "----BEGIN"), replaced(issuer, "\n", "\n> "),
                                    issuer.substr(0, 200) + '\n' + issuer, issuer.substr(0, 200) + '\n' + good.key}) {
    CAPTURE(second);
    CHECK(load(with(good.cert + second), key) == bad_cert + "certificate 2 in it is damaged or cut short");
  }
  CHECK(load(with(der_of(good.cert) + der_of(issuer).substr(0, 99)), key) ==
        bad_cert + "certificate 2 in it is damaged or cut short");
  CHECK(load(with(good.cert + der_of(issuer)), key) == bad_cert + "it mixes PEM and DER: convert one to the other");

  const identity weak = issue("weak", {.rsa_bits = 512});
  CHECK(thrown_message([&] { server_of(weak); }) == "load the certificate: ee key too small");
  CHECK(thrown_message([&] { server_of(good, {.more_certificates = {weak}}); }) ==
        "load the certificate: ee key too small");
  CHECK(thrown_message([&] { client_context({.ca_file = with("text")}); }) ==
        "load the trusted certificates " + bad + ": it is not PEM, DER or PKCS #12, or it is damaged");
}

TEST_CASE("PEM loads whole however it was saved, in joined files too, and with the key in any place") {
  const loop own;
  const scratch_directory files;
  const auto [middle, leaf, chain] = short_chain();
  for (const auto& [form, cert] : as_people_save(leaf.cert)) {
    CAPTURE(form);
    const std::string issuer = as_people_save(middle.cert).at(form);
    const std::string key = as_people_save(leaf.key).at(form);
    CHECK(loaded(leaf.cert + issuer, leaf.key) == chain);
    CHECK(loaded(cert + middle.cert, key) == chain);
    for (const strings& parts : {strings{cert, issuer, key}, strings{key, cert, issuer}}) {
      const std::string all = parts[0] + parts[1] + parts[2];
      CHECK(loaded(all, all) == chain);
    }
    const std::string trusted = issue("other").cert + as_people_save(authority().cert).at(form);
    const client_context client({.ca_file = files.write("ca.pem", trusted)});
    CHECK(fault(shake(server_of(), asking_for("localhost", client)).client) == "none");
  }
}

TEST_CASE("a certificate that is commented out is not trusted") {
  const loop own;
  const std::string& root = authority().cert;
  for (const std::string& comment : {'#' + root, "  # " + replaced(root, "\n", "\n  # ") + '\n'}) {
    const client_context client({.ca_pem = comment + issue("other").cert});
    CHECK_THAT(message_of(shake(server_of(), asking_for("localhost", client)).client), EndsWith("issuer is unknown"));
  }
}

TEST_CASE("a chain in any order is sent in the right one") {
  const identity upper = issue("upper", {.issuer = &authority(), .is_authority = true});
  const identity lower = issue("lower", {.issuer = &upper, .is_authority = true});
  const identity leaf = issue("leaf", {.issuer = &lower});
  strings parts = {leaf.cert, lower.cert, upper.cert, authority().cert};
  const auto joined = [&] { return parts[0] + parts[1] + parts[2] + parts[3]; };
  const std::string right = joined();
  std::ranges::sort(parts);
  do {
    CHECK(loaded(joined(), leaf.key) == right);
  } while (std::ranges::next_permutation(parts).found);
}

TEST_CASE("DER, PKCS #7 and PKCS #12 load") {
  const loop own;
  const scratch_directory files;
  const auto [middle, leaf, chain] = short_chain();
  CHECK(loaded(der_of(leaf.cert), der_of_key(leaf.key)) == leaf.cert);
  CHECK(loaded(der_of(leaf.cert) + der_of(middle.cert), leaf.key) == chain);
  CHECK(loaded(pkcs7_of({middle.cert, leaf.cert}, i2d_PKCS7_bio), leaf.key) == chain);
  CHECK(loaded(leaf.cert + pkcs7_of({middle.cert}, PEM_write_bio_PKCS7), leaf.key) == chain);

  const std::string all = files.write("all.pfx", pkcs12_of(leaf, middle.cert, ""));
  const server_context server = server_context::from_files(all, all);
  CHECK(server.certificate_pem() == chain);
  const client_context client({.ca_file = files.write("ca.cer", der_of(authority().cert))});
  CHECK(fault(shake(server, asking_for("localhost", client)).client) == "none");
}

TEST_CASE("an encrypted key loads with its password, and without it says so") {
  const auto [middle, leaf, chain] = short_chain();
  const std::string traditional = written([key = leaf.key](BIO* out) {
    std::string password = "secret";
    return PEM_write_bio_PrivateKey_traditional(out, key_of(key).get(), EVP_aes_128_cbc(), nullptr, 0, nullptr,
                                                password.data());
  });
  const std::string pfx = pkcs12_of(leaf, middle.cert, "secret");
  for (const std::string& key : {encrypted(leaf.key), traditional, der_of_key(leaf.key, EVP_aes_128_cbc()), pfx}) {
    CHECK(loaded(chain, key, "secret") == chain);
    CHECK(loaded(chain, key) == "load the key: it is encrypted, and no password was given");
    CHECK(loaded(chain, key, "guess") == "load the key: the password is wrong");
    CHECK(loaded(chain, key, std::string(5000, 's')) == "load the key: the password is wrong");
  }
  for (const auto& [form, key] : as_people_save(traditional)) CHECK(loaded(chain, key, "secret") == chain);
  CHECK(loaded(pfx, pfx, "secret") == chain);
  CHECK(loaded(pfx, pfx) == "load the certificate: it is encrypted, and no password was given");
  CHECK(loaded(chain, leaf.key, "not needed") == chain);
}

TEST_CASE("a password serves a client, each certificate of a server, and a reload") {
  const loop own;
  const scratch_directory files;
  const identity second = issued_for("second", "DNS:second.test");
  const std::string third = files.write("third.pfx", pkcs12_of(issued_for("third", ""), authority().cert, "other"));
  const server_context server = server_context::from_files(
      files.write("cert.pem", local_identity().cert), files.write("key.pem", encrypted(local_identity().key)),
      {.more_certificates = {{files.write("2.pem", second.cert), files.write("2.key", encrypted(second.key))},
                             {third, third, "other"}},
       .client_ca_pem = authority().cert,
       .key_password = "secret"});
  server.reload();
  const identity alice = issued_for("alice", "");
  const client_context client(
      {.ca_pem = authority().cert, .cert_pem = alice.cert, .key_pem = encrypted(alice.key), .key_password = "secret"});
  for (const char* name : {"localhost", "second.test", "third"}) {
    CHECK(settled(shake(server, asking_for(name, client)).server).peer_subject() == "CN=alice");
  }
}

TEST_CASE("a certificate that is not valid now loads with a warning") {
  const scratch_directory files;
  const auto warnings_for = [&](const identity& own) {
    const std::string path = files.write("own.pem", own.cert + own.key);
    const captured_log logged;
    server_context::from_files(path, path);
    const client_context client({.cert_file = path});
    return logged.lines;
  };
  const auto check_warns = [&](const identity& own, const std::string& start) {
    const strings lines = warnings_for(own);
    CHECK(lines.size() == 2);
    for (const std::string& line : lines) CHECK_THAT(line, StartsWith(files.path("own.pem") + ": " + start));
  };
  CHECK(warnings_for(local_identity()).empty());
  check_warns(issue("old", {.first_day = -3, .last_day = -2}), "the certificate CN=old expired on 2");
  check_warns(issue("new", {.first_day = 2, .last_day = 3}), "the certificate CN=new is not valid until 2");
  const identity lapsed = issue("lapsed", {.is_authority = true, .first_day = -3, .last_day = -2});
  identity leaf = issue("leaf", {.issuer = &lapsed});
  leaf.cert += lapsed.cert;
  check_warns(leaf, "the certificate CN=lapsed expired on 2");
}

}  // namespace
}  // namespace xf::tls::test
