# The disks. Each is a tmpfs in a rack that only the machine room sees, so it can outlast its host.
# The host is given the folder `files` in it; the ballast that fills a disk lies beside that.
# shellcheck shell=bash

readonly DISK_RACK=$CLUSTER_ROOT/rack

create_disk_rack() {
    mkdir "$DISK_RACK" "$CLUSTER_DISK"
    mount -t tmpfs rack "$DISK_RACK"
    echo "$1" >"$DISK_RACK/disk-bytes"
    # What a host without a disk finds in its place.
    mount -t tmpfs -o ro no-disk "$CLUSTER_DISK"
}

create_disk() {
    mkdir -p "$DISK_RACK/$1"
    mount -t tmpfs -o "size=$(<"$DISK_RACK/disk-bytes")" "$1" "$DISK_RACK/$1"
    mkdir -m 1777 "$DISK_RACK/$1/files"
}

replace_disk() {
    umount --lazy "$DISK_RACK/$1"
    create_disk "$1"
}

# Runs on a host as it boots, while it still sees the rack.
mount_own_disk() {
    if [[ -d $DISK_RACK/$1 ]]; then mount --bind "$DISK_RACK/$1/files" "$CLUSTER_DISK"; fi
    umount --lazy "$DISK_RACK"
}

# Shrinks the disk to little more than it holds, so that filling it takes neither time nor memory.
fill_disk() {
    local path=$DISK_RACK/$1 margin=$((16 << 20)) used free
    read -r used free < <(df --block-size=1 --output=used,avail "$path" | tail -n 1)
    if ((free > margin)); then
        # A fast writer may be past the margin already. Then the ballast does all the work.
        mount -o "remount,size=$((used + margin))" "$path" 2>/dev/null || true
    fi
    cat /dev/zero >>"$path/ballast" 2>/dev/null || true
}

unfill_disk() {
    rm -f "$DISK_RACK/$1/ballast"
    mount -o "remount,size=$(<"$DISK_RACK/disk-bytes")" "$DISK_RACK/$1"
}
