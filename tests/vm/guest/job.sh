# Run by the guest's systemd, as root. The host reads what it leaves in /mnt.
set -eu
udevadm wait /dev/virtio-ports/output
exec > >(cat >/dev/virtio-ports/output) 2>&1
trap 'sleep 0.1' EXIT # for the last of the output
mount -t 9p -o trans=virtio,msize=512000 share /mnt
cd /srv
echo "The guest has booted"

if command -v python3 cc; then exit 1; fi
useradd --create-home owner
useradd --create-home stranger
useradd --create-home nao
echo 'owner ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/owner

# The emulators and pytest stay out of the install that is tested.
mapfile -t options <pytest-options
HOME=/root MUJOCO_GL=disable OMP_NUM_THREADS=1 PYTHONPATH=/srv/tools:/srv /opt/gaitd/bin/python -m pytest \
    -v -rP --show-capture=stdout --tb=short --import-mode=importlib -p no:cacheprovider --confcutdir=tests/vm/guest \
    -o markers=system "${options[@]}" tests/vm/guest/test_*.py
touch /mnt/passed
