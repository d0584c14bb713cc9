#!/bin/bash
# Run batch_farm.py through a real Slurm of one node, cancel one of its jobs on the way, and check
# that the result is that of a run on threads. Needs Debian's slurm-wlm and munge, and root:
#
#     sudo env "PATH=$PATH" examples/one_node_slurm.sh
#
# Slurm gets a temporary configuration and namespaces of its own. Their only network is loopback,
# and every process in them ends with this script. A Slurm that the machine has is not touched.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0"
fi
PATH=$PATH:/usr/sbin
example=$(realpath "$(dirname "$0")/batch_farm.py")
size=(gaussian --events 20000 --toys "${TOYS:-600}")

wait_until() {
    local deadline=$((SECONDS + 120))
    while ((SECONDS < deadline)); do eval "$1" && return; sleep 0.2; done
    tail -n 20 ./*.log dask-jobs/* >&2
    echo "Gave up waiting for: $1" >&2
    exit 1
}

ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo tells Slurm there is no IPv4
hostname localhost
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT
chmod 755 "$work" # munged wants its socket to be reachable
cd "$work"

export SLURM_CONF=$work/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=one-node
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=main Nodes=localhost Default=YES
CONF
mungekey --keyfile munge.key
munged --foreground --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munged.pid" --seed-file "$work/munged.seed" 2> munged.log &
wait_until '[ -S munge.socket ]'
slurmctld -D 2> slurmctld.log &
slurmd -D 2> slurmd.log &
wait_until '[ "$(sinfo --noheader --format %T 2> /dev/null)" = idle ]'

python "$example" slurm "${size[@]}" --workers 2 --interface lo --out farm &
farm=$!
wait_until '[ -n "$(find farm -name "*.toys" -size +1 2> /dev/null)" ]'
squeue
echo "Listening:" $(ss --no-header --listening --tcp --numeric | awk '{print $4}')
if ss --no-header --listening --tcp --numeric | awk '{print $4}' | grep -v '^127\.0\.0\.1:'; then
    echo "That address is not loopback." >&2
    exit 1
fi
victim=$(squeue --noheader --states RUNNING --format %i | sed -n 1p)
echo "Cancelling job $victim."
scancel "$victim"
wait "$farm"
echo "Jobs submitted: $(scontrol show jobs --oneliner | wc -l)."

lookeverywhere calibrate "${size[@]}" --method bdt --split kfold --out threads > /dev/null
python -c '
import lookeverywhere as le
assert le.load("farm") == le.load("threads")
print("The results of Slurm and of threads are identical.")'
