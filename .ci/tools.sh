# shellcheck shell=bash
# Installs outside programs under $OA_TOOLS (default .tools), once. Source it from the project's root.
# Name exact versions: a checker's next release brings new rules, which would fail code that has not changed.

OA_TOOLS=$(realpath -m "${OA_TOOLS:-.tools}")
export OA_TOOLS PATH="$OA_TOOLS/bin:$PATH"

# python_tool NAME 'PROGRAM...' REQUIREMENT...: an environment of its own, with its programs on PATH.
python_tool() {
  local home="$OA_TOOLS/$1" programs=$2 program
  shift 2
  [[ $(cat "$home/requirements" 2>/dev/null) == "$*" ]] && return
  mkdir -p "$OA_TOOLS/bin"
  python3 -m venv --clear --without-pip "$home"
  # Python compiles, and keeps, the few modules that are imported.
  python3 -m pip --python "$home/bin/python" install --quiet --no-compile --disable-pip-version-check "$@"
  for program in $programs; do ln -sf "$home/bin/$program" "$OA_TOOLS/bin/"; done
  echo "$*" >"$home/requirements"
}

# node_tool NAME PACKAGE...: a folder of its own, with the programs in its node_modules/.bin.
node_tool() {
  local home="$OA_TOOLS/$1"
  shift
  [[ $(cat "$home/requirements" 2>/dev/null) == "$*" ]] && return
  npm install --silent --prefix "$home" "$@"
  echo "$*" >"$home/requirements"
}

# system_tool PROGRAM: the one on PATH, which root gets from the Debian package of that name.
system_tool() {
  command -v "$1" >/dev/null && return
  if ((EUID != 0)); then
    echo "$1 is not on PATH: install it" >&2
    return 1
  fi
  apt-get update -qq
  apt-get install -y -qq "$1" >/dev/null
}

need_linters() {
  system_tool shellcheck
  python_tool linters 'cfn-lint ruff mypy' cfn-lint==1.64.0 ruff==0.17.8 mypy==2.5.0 types-PyYAML==6.0.12.20261226
}

need_sam() {
  python_tool sam sam aws-sam-cli==1.170.0
}

# Its Python, which has Zig, comes first on the PATH of `sam build`, where the workspace's build script needs pip.
need_cargo_lambda() {
  python_tool cargo-lambda cargo-lambda cargo-lambda==1.9.2 pip==25.3
}

need_ministack() {
  python_tool ministack ministack ministack==1.5.33 aws-sam-translator==1.115.0 cryptography==51.0.1 boto3==1.43.106 \
    openpyxl==3.1.5
}

need_js_linters() {
  node_tool js-linters typescript@5.9.3 eslint@9.39.5 @eslint/js@9.39.5 typescript-eslint@8.77.0
}

need_node22() {
  [[ -x $OA_TOOLS/node22/bin/node ]] ||
    micromamba create --quiet --yes --prefix "$OA_TOOLS/node22" --channel conda-forge nodejs=22.22.3
}

need_vendors() {
  python_tool vendors '' anthropic==2.25.0 openai==3.76.1 google-genai==3.12.0 botocore==1.45.8
}

need_clients() {
  python_tool clients 'schemathesis openapi-python-client' mcp==2.4.1 schemathesis==4.32.5 openapi-python-client==0.29.1
}

# The link lets Node and tsc find the packages from tests/doors.
need_doors() {
  python_tool comply llm-comply llm-comply==0.5.0
  node_tool doors openai@6.49.0 @ag-ui/client@1.0.5 @types/node@20.19.0
  ln -sfn "$OA_TOOLS/doors/node_modules" tests/doors/node_modules
}

# Makes every build lint the workspace's crates as it compiles them, so no dependency is compiled twice.
lint_while_building() {
  export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=--deny=warnings
}
