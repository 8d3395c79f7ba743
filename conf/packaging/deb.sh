#!/usr/bin/env bash
# Usage: deb.sh PACKAGE VERSION DIRECTORY
# Builds a .deb from DIRECTORY/debian/PACKAGE in the parent directory, then removes DIRECTORY.
set -euo pipefail
umask 022
package=$1 version=$2 script_directory=$(cd "$(dirname "$0")" && pwd)
cd "$3"
root=debian/$package

cp "$script_directory/control" debian/control
cat >debian/changelog <<END
fedmine ($version) unstable; urgency=medium

  * See CHANGELOG.md.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
find "$root/usr" -type f \( -path '*/bin/*' -o -name '*.so.*' \) -exec strip {} +
gzip -9n "$root/usr/share/man/man1/$package.1"

mkdir "$root/DEBIAN"
if [ -d "$root/usr/lib/systemd" ]; then
    units=$(find "$root/usr/lib/systemd/system" -type f -printf "'%f' " | sed 's/@\./@*./g')
    for script in postinst prerm postrm; do
        sed "s/@NAME@/$package/g; s/@UNITS@/$units/g" "$script_directory/$script.sh" >"$root/DEBIAN/$script"
        chmod 755 "$root/DEBIAN/$script"
    done
fi
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
binaries=("$root/usr/bin/$package")
if [ -f "$root/usr/lib/libfedmine.so.$version" ]; then
    binaries+=("$root/usr/lib/libfedmine.so.$version")
    echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
fi
dpkg-shlibdeps "${binaries[@]}"
dpkg-gencontrol -p"$package" -P"$root"
chmod -R u=rwX,go=rX "$root"
dpkg-deb --root-owner-group -Zgzip --build "$root" ..
rm -r "$PWD"
