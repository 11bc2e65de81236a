# shellcheck shell=bash disable=SC2154
# GitHub's OpenAPI description, which the fake GitHub is checked against, and Vercel's emulator.
# The emulator's version is pinned: the package's later versions are another program.

need node=nodejs npm=npm curl=curl
npm install --prefix "$tools/github" --silent --no-audit --no-fund --ignore-scripts \
  @octokit/openapi@24.0.0 emulate@0.12.2
export MENDLOOP_TEST_GITHUB_OPENAPI="$tools/github/node_modules/@octokit/openapi/generated/api.github.com.json"

emulator_port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export MENDLOOP_TEST_GITHUB_EMULATOR="http://127.0.0.1:$emulator_port"
env -C "$tools/github" node --input-type=module >"$tools/github/emulator.log" 2>&1 --eval "
  import { createEmulator } from 'emulate';
  const users = ['bot', 'writer', 'stranger'].map((login) => ({ login }));
  const tokens = Object.fromEntries(users.map(({ login }) => ['token-of-' + login, { login, scopes: ['repo', 'user'] }]));
  await createEmulator({
    service: 'github', hostname: '127.0.0.1', port: $emulator_port,
    baseUrl: '$MENDLOOP_TEST_GITHUB_EMULATOR', seed: { tokens, github: { users } },
  });
" &
cleanup+=("kill $!")
curl -sS -o /dev/null --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors "$MENDLOOP_TEST_GITHUB_EMULATOR/rate_limit" 2>/dev/null
