# One of three members of etcd, which decides who leads. docs/guides/failover.md says how to fill in the variables.
name: ${NAME}
data-dir: /var/lib/etcd/remit
listen-client-urls: http://${ADDRESS}:2379
advertise-client-urls: http://${ADDRESS}:2379
listen-peer-urls: http://${ADDRESS}:2380
initial-advertise-peer-urls: http://${ADDRESS}:2380
initial-cluster: db-1=http://${DB1}:2380,db-2=http://${DB2}:2380,db-3=http://${DB3}:2380
initial-cluster-token: remit
# Patroni speaks to etcd through this.
enable-grpc-gateway: true
# A busy disk should not cause an election. Both are in milliseconds.
heartbeat-interval: 250
election-timeout: 2500
auto-compaction-mode: periodic
auto-compaction-retention: 1h
