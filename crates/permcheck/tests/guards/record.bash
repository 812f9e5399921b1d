# Runs each NUL-terminated line of ./lines in a subshell, and writes to ./records the arguments that
# the command `wipe` got. Only the shells, wrappers and interpreters below are real: other commands do
# nothing. The first argument is the path of Node.

mkdir bin
for tool in "$1" awk base64 bash cat dash env find nice nohup perl python3 setsid sh stdbuf timeout xargs; do
  ln -s "$(command -v "$tool")" "bin/${tool##*/}" || exit
done
ln -s bash bin/zsh
cat >bin/sudo <<'END'
#!/bin/sh
while getopts Eu: _; do :; done
shift $((OPTIND - 1))
program=${1#/usr/bin/}
shift
exec "$program" "$@"
END
# The function spares a process. The script is for wrappers, which cannot call a function.
cat >bin/wipe <<END
#!/bin/sh
IFS='|'
echo "\$*|" >>"$PWD/records"
END
chmod +x bin/sudo bin/wipe
wipe() { local IFS='|'; echo "$*|" >&9; }
/usr/bin/wipe() { wipe "$@"; }
/usr/bin/../bin/wipe() { wipe "$@"; }
for tool in gh git grep ls rg tail tee; do eval "$tool() { :; }"; done
# A pipe must be read, or what writes to it is ended early.
cat() { for file in "${@:-/dev/stdin}"; do [[ ! -p $file ]] || echo "$(<"$file")"; done; }
which() { type -P "$1"; }
diff() { cat "$@"; }
PATH=$PWD/bin HOME=/home

# A form that loops forever must not hang the test, or fill the disk.
ulimit -t 60 -f 500

# The pipe stays open until the last background job has ended.
while IFS= read -r -d '' line; do
  (eval "$line") </dev/null
done <lines 9>&1 >/dev/null 2>&1 | command cat >>records
