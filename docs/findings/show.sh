#!/bin/sh
# Shows one entry of docs/findings.md. The program must be on PATH.
#
#   docs/findings/show.sh NAME              sweeps it
#   docs/findings/show.sh NAME --real       shows the fault without the harness, in a scratch folder
#   docs/findings/show.sh NAME --confirm    cuts the power to it on real file systems, in a virtual machine
set -euf
name=${1:?give the name of an entry in docs/findings.md}
mode=${2:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/user"
cd "$scratch/home"

# Each entry makes a home, and sets the command, the file at stake, the sweep's options and the real faults.
options=
case $name in
keyring)
    keyring="env XDG_DATA_HOME=. PYTHON_KEYRING_BACKEND=keyrings.alt.file.PlaintextKeyring python -c"
    HOME="$scratch/user" $keyring 'import keyring; [keyring.set_password(f"site{n}", "me", "secret") for n in range(9)]'
    set -- $keyring 'import keyring; keyring.set_password("mail", "me", "secret")'
    file=python_keyring/keyring_pass.cfg faults="kill unreadable" options="--limit 60"
    ;;
jrnl)
    printf 'journals: {default: ./journal.txt}\n' > config.yaml
    jrnl="jrnl --config-file config.yaml"
    HOME="$scratch/user" $jrnl "2020-01-02: An old entry." 2> /dev/null
    set -- $jrnl "2020-01-03: A new entry."
    file=journal.txt faults=second-stat-error
    ;;
black)
    seq -f 'x%g=1' 550 > module.py
    set -- black --quiet --no-cache module.py
    file=module.py faults="kill full" options="--limit 60"
    ;;
tinydb)
    python -c 'import tinydb; tinydb.TinyDB("db.json").insert_multiple({"n": n} for n in range(3))'
    set -- python -c 'import tinydb; tinydb.TinyDB("db.json").remove(doc_ids=[1])'
    file=db.json faults=kill-at-truncate
    ;;
perl)
    seq 3 > list
    set -- perl -i -pe s/1/one/ list
    file=list faults=read-error
    ;;
git-config)
    git init --quiet --template= && git config user.name old
    set -- git config user.name new
    file=.git/config faults=fifth-read-error
    ;;
sed)
    seq 3 > list
    set -- sed -i s/1/one/ list
    file=list faults=calls
    ;;
dotenv)
    printf 'A=1\nB=2\n' > .env
    set -- dotenv set A 3
    file=.env faults=calls
    ;;
sqlite3)
    sqlite3 db 'create table t(id integer primary key, x); insert into t values (1, 1)'
    set -- sqlite3 db "pragma journal_mode=wal; insert into t values (2, datetime('now')); vacuum"
    file=db faults= options="--disk posix --durable"
    ;;
sqlite-utils)
    sqlite3 db 'create table t(id integer primary key, x); insert into t values (1, 1)'
    set -- sqlite-utils transform db t --rename x y
    file=db faults= options="--disk posix"
    ;;
*)
    echo "no entry is named $name" >&2
    exit 2
    ;;
esac

if [ "$mode" = --confirm ]; then
    hermes-harness sweep --home . --faults power --disk posix --out "$scratch/results" -- "$@" > /dev/null || true
    hermes-harness confirm "$(find "$scratch/results/plans" -type f)"
    exit
elif [ "$mode" != --real ]; then
    hermes-harness sweep --home . $options -- "$@"
    exit
fi

export HOME="$scratch/user"
report='echo "  exit $status; $file has $(wc -c < "$file") bytes: $(head -c 200 "$file" | tr "\n\t" "  ")"'
echo "before:" && status=- && eval "$report"
for fault in $faults; do
    echo "$fault:"
    cd "$scratch" && rm -rf copy && cp -a home copy && cd copy
    inject="strace -f -o /dev/null -P $file -P ./$file -P $PWD/$file -e quiet=path-resolution -e inject"
    status=0
    case $fault in
    kill) $inject=write:signal=KILL "$@" || status=$? ;;
    kill-at-truncate) $inject=ftruncate:signal=KILL "$@" || status=$? ;;
    unreadable) $inject=openat:error=EMFILE:when=1 "$@" || status=$? ;;
    second-stat-error) $inject=%%stat:error=EIO:when=2 "$@" || status=$? ;;
    read-error) $inject=read:error=EIO:when=1 "$@" || status=$? ;;
    fifth-read-error) $inject=read:error=EIO:when=5 "$@" || status=$? ;;
    calls) strace -f -y -e trace=write,fsync,fdatasync,sync,syncfs,/rename "$@" || status=$? ;;
    full)
        # A small file system of our own, filled up, in a mount namespace that ends with the command.
        file=$file report=$report unshare --map-root-user --mount sh -c '
            mount -t tmpfs -o size=64k none "$PWD" && cd "$PWD" && cp -r ../home/. . || exit
            cat /dev/zero > filler 2> /dev/null
            "$@" > /dev/null 2>&1
            status=$? && eval "$report"' sh "$@"
        continue
        ;;
    esac
    eval "$report"
done
