# shellcheck shell=sh
# Copies libfaketime to $1, so that it loads with glibc 2.34 and later. Debian's build asks for 2.38
# only because its headers rename three functions that read numbers.
cp /usr/lib/*/faketime/libfaketimeMT.so.1 "$1"
for name in sscanf strtol strtoll; do
    patchelf --clear-symbol-version "__isoc23_$name" "$1"
    echo "__isoc23_$name $name"
done >/tmp/names
patchelf --rename-dynamic-symbols /tmp/names "$1"
# The loader also checks a list of versions, in which each has its name and a hash of that.
perl -0777 -pi -e 's/GLIBC_2\.38/GLIBC_2.34/g; s/\xb8\x91\x96\x06/\xb4\x91\x96\x06/' "$1"
LD_BIND_NOW=1 LD_PRELOAD=$1 FAKETIME_DISABLE_SHM=1 /bin/true
