# Forces an order on processes with strace alone. A recipe's `script` may call these; paste them before it to run it by hand.

# stop_after NAME CALL PATH COMMAND...
# Starts COMMAND, and returns once it is stopped just after CALL on PATH, or on any path if that is ''.
# CALL is as for strace's `-e inject=`, like `openat:when=2`, and is counted for each thread.
stop_after() {
    _events=${TMPDIR:-/tmp}/order.$$.$1 _call=$2 _path=$3
    shift 3
    mkfifo "$_events" || exit
    [ -z "$_path" ] || set -- -P "$_path" -P "./$_path" -P "$PWD/$_path" "$@"
    _report='while read -r pid line; do case $line in
        "--- SIGSTOP "*) struck=$pid ;;
        "--- stopped by SIGSTOP"*) [ "$pid" != "$struck" ] || { struck=; echo "stopped $pid" > "$0"; } ;;
    esac; done'
    {
        _status=0
        strace -f -e quiet=all -e "trace=${_call%%:*}" -e "inject=$_call:signal=STOP" \
            -o "|sh -c '$_report' '$_events'" "$@" || _status=$?
        echo "ended $_status" > "$_events"
    } &
    _await
    [ "$_state" = stopped ] || { echo "it ended before $_call $_path" >&2; exit 1; }
}

# resume NAME
# Lets it go on to its next stop, as with `when=2..3`, or else to its end, and then returns its exit status.
resume() {
    _events=${TMPDIR:-/tmp}/order.$$.$1
    kill -CONT "$(cat "$_events.pid")"
    _await
    [ "$_state" = stopped ] || return "$_number"
}

_await() {
    until read -r _state _number < "$_events"; do :; done
    if [ "$_state" = stopped ]; then echo "$_number" > "$_events.pid"; else rm -f "$_events" "$_events.pid"; fi
}
