# shellcheck shell=bash disable=SC2154
# A real Gitea on loopback, with three users, for the forge tests.

[ -x "$tools/gitea/bin/gitea" ] || micromamba create -y -q -p "$tools/gitea" -c conda-forge gitea=1.25.5
gitea_home=$(mktemp -d)
gitea_port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
cat >"$gitea_home/app.ini" <<EOF_INI
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $gitea_port
ROOT_URL = http://127.0.0.1:$gitea_port/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
EOF_INI

gitea=(env -i "HOME=$gitea_home" "USER=$(id -un)" "PATH=$PATH")
if [ "$(id -u)" = 0 ]; then
  # Gitea refuses to run as root.
  chown -R nobody "$gitea_home"
  gitea=(setpriv --reuid=nobody --regid=nogroup --clear-groups "${gitea[@]}" USER=nobody)
fi
gitea=(env -C "$gitea_home" "${gitea[@]}" "$tools/gitea/bin/gitea" -w "$gitea_home" -c "$gitea_home/app.ini")

"${gitea[@]}" migrate >/dev/null
for gitea_user in bot writer stranger; do
  "${gitea[@]}" admin user create --username "$gitea_user" --random-password \
    --email "$gitea_user@example.invalid" --must-change-password=false >/dev/null
  gitea_token=$("${gitea[@]}" admin user generate-access-token --username "$gitea_user" --scopes all --raw)
  export "MENDLOOP_TEST_GITEA_${gitea_user^^}=$gitea_token"
done
"${gitea[@]}" web >"$gitea_home/web.log" 2>&1 &
cleanup+=("kill $!; wait $!; rm -rf '$gitea_home'")

export MENDLOOP_TEST_GITEA="http://127.0.0.1:$gitea_port"
need curl=curl
curl -fsS -o /dev/null --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors "$MENDLOOP_TEST_GITEA/api/healthz" 2>/dev/null
