#!/bin/bash
# Runs in an agent. Lets it reach only the addresses $1, and proves that with port $3 of the address $2.
set -euo pipefail
nodes=$1 outside=$2:$3

fail() {
    echo "$1" >&2
    exit 1
}
connect() { socat -u /dev/null "TCP4:$1,connect-timeout=$2" 2>&1; }

# Without this, a failure afterwards would show nothing.
until connect "$outside" 2 >/dev/null; do
    [ "$SECONDS" -lt 30 ] || fail "it cannot reach another pod of its namespace; a network policy may forbid that"
    sleep 0.2
done

# A connection that a proxy in the agent has taken over goes to 127.0.0.1. The pod outside may only
# knock at the closed port 1, to see that the machine can be reached.
nft -f - <<RULES
table inet isolation {
    counter refused {}
    chain output {
        type filter hook output priority 10; policy drop;
        oif lo accept
        ip daddr { 127.0.0.1, $nodes } accept
        ip daddr $2 tcp sport 1 tcp flags & rst == rst accept
        counter name refused reject
    }
    chain input {
        type filter hook input priority -10; policy drop;
        iif lo accept
        ip saddr { $nodes } accept
        ip saddr $2 tcp dport 1 accept
        icmp type destination-unreachable accept
    }
}
RULES

! connect "$outside" 2 >/dev/null || fail "it still reaches a pod that is no node"
[[ $(nft list counter inet isolation refused) == *"packets "[1-9]* ]] || fail "its rules met no packet"
for node in ${nodes//,/ }; do
    [[ $(connect "$node:1" 20) == *refused* ]] || fail "it cannot reach the node at $node"
done
