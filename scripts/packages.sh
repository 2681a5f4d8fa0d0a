# shellcheck shell=bash disable=SC2034 # ./dev reads the lists
# The Debian packages behind each command of ./dev. PACKAGE:COMMAND is not needed if COMMAND is on the PATH.

build_packages=(cmake:cmake ninja-build:ninja pkgconf:pkg-config
  libasio-dev libboost-context-dev libc-ares-dev libssl-dev nlohmann-json3-dev liburing-dev libcli11-dev)
build_packages+=(libpsl-dev zlib1g-dev libbrotli-dev libzstd-dev)
build_packages+=(libpq-dev libidn2-dev libcrypt-dev libsimdjson-dev)
[[ -n ${CXX:-} ]] || build_packages+=(clang-19:clang++-19)
test_build_packages=(catch2 libnghttp2-dev python3:python3)
test_packages=(curl:curl git:git g++-12:g++-12 nginx-light:nginx nodejs:node openssl:openssl postgresql strace:strace)
test_packages+=(prometheus:promtool python3-jsonschema golang-go:go golang-golang-x-net-dev)
test_packages+=(python3-websockets redis-server:redis-server chromium:chromium chromium-driver:chromedriver)
test_packages+=(nghttp2-client:h2load nghttp2-server:nghttpd)
test_packages+=(pgbouncer npm:npm)
test_packages+=(apache2-utils:htpasswd)
test_packages+=(pebble:pebble)
test_packages+=(python3-jwt python3-cryptography)
sanitizer_packages=(libclang-rt-19-dev lld-19 llvm-19:llvm-symbolizer-19)
bench_packages=(postgresql libh2o-evloop-dev nginx-light:nginx openssl:openssl)
bench_packages+=(haproxy:haproxy libboost-fiber-dev libcurl4-openssl-dev)
bench_packages+=(nghttp2-client:h2load nghttp2-server:nghttpd)
bench_packages+=(libhiredis-dev redis-server:redis-server)
lint_packages=(clang-format-19:clang-format-19 clang-tidy-22:clang-tidy-22 shellcheck:shellcheck flake8:flake8
  mypy:mypy git:git libboost-fiber-dev libcurl4-openssl-dev libh2o-evloop-dev)
lint_packages+=(libhiredis-dev)
docs_packages=(doxygen:doxygen)

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    fail "there is no sudo; as root, run: apt-get install $*"
  fi
  local package service absent=()
  for package in haproxy nginx-common pgbouncer postgresql-common prometheus; do
    is_installed "$package" || absent+=("$package")
  done

  echo "dev: installing $*"
  as_root apt-get update -qq || echo "dev: apt-get update failed; trying the package lists that are here"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null ||
    fail "could not install $*"

  # Debian starts these servers as it installs them. The tests and the benchmark start their own.
  for package in "${absent[@]}"; do
    is_installed "$package" || continue
    service=${package%-common}
    echo "dev: switching off the $service system service that came with the package"
    as_root invoke-rc.d --quiet "$service" stop
    as_root update-rc.d "$service" disable
  done
}

# Two commands that start together take turns, since apt refuses a second caller.
need_packages() {
  local turn
  exec {turn}<scripts/packages.sh
  flock "$turn"
  install_missing "$@" {turn}<&-
  exec {turn}<&-
}

install_missing() {
  local entry missing=()
  for entry in "$@"; do
    if [[ $entry == *:* ]]; then
      command -v "${entry#*:}" >/dev/null || missing+=("${entry%:*}")
    else
      is_installed "$entry" || missing+=("$entry")
    fi
  done
  if ((${#missing[@]} == 0)); then
    return
  elif command -v dpkg-query >/dev/null && command -v apt-get >/dev/null; then
    install_packages "${missing[@]}" >&2
  else
    echo "dev: there is no apt here. You need your system's equivalents of: ${missing[*]}" >&2
  fi
}
