# Slurm: a controller on login, a slurmd on each node, and a munged beside each of them.
# shellcheck shell=bash

readonly CLUSTER_SLURM=$CLUSTER_ROOT/slurm # settings, key, state and logs

has_slurm() { [[ -d $CLUSTER_SLURM ]]; }

# Prints the NodeName of each host in a comma-separated list.
get_slurm_names() { echo "${1//node/$CLUSTER_SLURM_PREFIX}"; }

configure_slurm() {
    mkdir -p "$CLUSTER_SLURM/state"
    (umask 077 && head --bytes 128 /dev/urandom >"$CLUSTER_SLURM/munge.key")
    export SLURM_CONF=$CLUSTER_SLURM/slurm.conf
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$HOST_SCRATCH/munge.socket
MailProg=/bin/true
MpiDefault=$CLUSTER_SLURM_MPI

StateSaveLocation=$CLUSTER_SLURM/state
SlurmctldLogFile=$CLUSTER_SLURM/login.log
SlurmdLogFile=$CLUSTER_SLURM/%n.log
SlurmctldPidFile=$HOST_SCRATCH/slurmctld.pid
SlurmdPidFile=$HOST_SCRATCH/slurmd.pid
SlurmdSpoolDir=$HOST_SCRATCH/spool
TmpFS=$HOST_SCRATCH

# Control groups belong to the whole machine, and would outlive the cluster.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none

# Start jobs at once, notice a dead node soon, and take a revived one back.
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdTimeout=5
MessageTimeout=5
TCPTimeout=1
KillWait=2
ReturnToService=2

# Nodes have eight CPUs, whatever the machine has.
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=$(get_slurm_names "$CLUSTER_HOSTS") NodeHostname=$CLUSTER_HOSTS CPUs=8
PartitionName=test Nodes=ALL Default=YES
END
}

start_slurm() {
    local host=$1
    # --force: the socket lies in a folder that all may write to.
    start_daemon "$host" munged --force --key-file="$CLUSTER_SLURM/munge.key" \
        --socket="$HOST_SCRATCH/munge.socket" --pid-file="$HOST_SCRATCH/munged.pid" \
        --seed-file="$HOST_SCRATCH/munged.seed" --log-file="$HOST_SCRATCH/munged.log"
    if [[ $host == login ]]; then
        start_daemon "$host" slurmctld -c
    else
        # -b: tell the controller that the jobs this node had are gone.
        start_daemon "$host" slurmd -b -N "$(get_slurm_names "$host")"
    fi
}

# With a clean environment, since `cluster revive` may be called from inside a job.
slurm_on() (
    exec_on "$1" env --ignore-environment PATH="$PATH" SLURM_CONF="$CLUSTER_SLURM/slurm.conf" \
        "${@:2}" </dev/null
)

start_daemon() {
    local output
    output=$(slurm_on "$@" 2>&1) || die "$2 did not start on $1: $output"
}

# Waits until the controller would give work to all of the given nodes.
await_slurm() {
    local IFS=, deadline=$((SECONDS + 30)) ready
    while ((SECONDS < deadline)); do
        ready=$(slurm_on login sinfo --noheader --Node --nodes="$(get_slurm_names "$*")" --format=%t |
            grep -cxE 'idle|mix|alloc') || true
        if ((ready == $#)); then return; fi
        sleep 0.05
    done
    tail "$CLUSTER_SLURM"/*.log >&2
    die "Slurm did not take $* into service"
}
