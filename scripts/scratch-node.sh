# Sourced, from the repository's root, by the scripts that try a node from outside.
# It sets $work, a folder that is removed on exit. start_node sets $address and $key, an admin's.
work=$(mktemp -d)
node=
trap '[ -z "$node" ] || { kill "$node"; wait "$node"; } || true; rm -rf "$work"' EXIT

call() {
	curl --silent --show-error --fail --noproxy '*' --max-time 30 --header "Authorization: Bearer $key" "$@"
}

start_node() {
	CGO_ENABLED=0 go build -o "$work/flashsale" ./cmd/flashsale
	key=$(python3 -c 'import secrets; print(secrets.token_hex())')
	address=127.0.0.1:$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	# An empty environment keeps the caller's FLASHSALE_ settings, and so their stores, out of it.
	env -i FLASHSALE_ADMIN_KEYS="$key" FLASHSALE_DRAIN_TIME=0 "$work/flashsale" serve --listen "$address" --data "$work/data" --log-level warn --beacon-url none &
	node=$!
	call --retry 60 --retry-delay 1 --retry-all-errors "http://$address/readyz" >/dev/null 2>&1
}
