# Stands in for ripgrep, which the host would otherwise download. It finds nothing, but for the text
# that a case has planted in a file. Of ripgrep's ways to leave files out, it knows only `--glob`.
set -f
filters=
while [ $# -gt 0 ] && [ "$1" != -- ]; do
  [ "$1" != --glob ] || { shift; glob=$1; shift; set -- "--glob=$glob" "$@"; }
  glob=${1#--glob=}
  case $1 in
    --glob=*/\* | --glob=*/\*\*) ;;
    --glob=!*) glob=${glob#!}; filters="$filters --exclude=${glob##*/}" ;;
    --glob=*) filters="--include=${glob##*/} $filters" ;;
  esac
  shift
done
[ "${2-}" = PLANTED_KEY ] || exit 1
shift 2
grep -rnH $filters PLANTED_KEY "${@:-.}" | while IFS=: read -r path number text; do
  printf '{"type":"match","data":{"path":{"text":"%s"},"lines":{"text":"%s\\n"},' "$path" "$text"
  printf '"line_number":%s,"absolute_offset":0,' "$number"
  printf '"submatches":[{"match":{"text":"PLANTED_KEY"},"start":0,"end":11}]}}\n'
done | grep .
