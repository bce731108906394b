printf "%s?" "$1"
