# The settings of Open MPI and of MPICH for the test cluster.
# shellcheck shell=bash

configure_open_mpi() {
    # Without a count, the slots would depend on this machine's cores.
    printf '%s slots=1\n' "${NODE_NAMES[@]}" >"$CLUSTER_ROOT/hostfile"
    export OMPI_MCA_orte_default_hostfile=$CLUSTER_ROOT/hostfile
    export OMPI_MCA_plm_rsh_agent=$CLUSTER_HELPERS/bin/ssh
    export OMPI_MCA_plm_rsh_no_tree_spawn=1
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

    # Shared memory within a host, the shaped links between hosts, and no search for fast fabrics.
    export OMPI_MCA_pml=ob1
    export OMPI_MCA_btl=self,vader,tcp
    export OMPI_MCA_btl_tcp_if_include=$CLUSTER_NET.0/24
    export OMPI_MCA_oob_tcp_if_include=$CLUSTER_NET.0/24 PRTE_MCA_prte_if_include=$CLUSTER_NET.0/24

    # Every host takes the machine's cores for its own, and would bind its first rank to the same.
    export OMPI_MCA_rmaps_base_oversubscribe=1
    export OMPI_MCA_hwloc_base_binding_policy=none
    export OMPI_MCA_mpi_yield_when_idle=1

    # In /tmp and /dev/shm, the files of two clusters would collide, and outlive a killed job.
    export OMPI_MCA_orte_tmpdir_base=$HOST_SCRATCH
    export OMPI_MCA_btl_vader_backing_directory=$HOST_SCRATCH
    export OMPI_MCA_osc_sm_backing_directory=$HOST_SCRATCH
    export OMPI_MCA_osc_rdma_backing_directory=$HOST_SCRATCH
}

configure_mpich() {
    printf '%s\n' "${NODE_NAMES[@]}" >"$CLUSTER_ROOT/machines"
    export HYDRA_HOST_FILE=$CLUSTER_ROOT/machines
    # UCX would see that the hosts are one machine, and go round their links through shared memory.
    export UCX_TLS=self,tcp
}
