# One of three Postgres nodes. docs/guides/failover.md says how to fill in the variables.
scope: remit
name: ${NAME}

etcd3:
  hosts: ${DB1}:2379,${DB2}:2379,${DB3}:2379

restapi:
  listen: ${ADDRESS}:8008
  connect_address: ${ADDRESS}:8008
  authentication: {username: patroni, password: "${PATRONI_PASSWORD}"}

bootstrap:
  # Read once, when the cluster is made. Afterwards, change these with `patronictl edit-config`.
  dcs:
    # Only a standby that has every acknowledged commit may be promoted.
    synchronous_mode: true
    # With no standby, commits wait. Without this the leader would go on alone, and could lose them.
    synchronous_mode_strict: true
    # A leader that is cut off from its standbys goes on writing what it cannot acknowledge. Past the
    # default of 1 MB, Patroni would promote nobody, though the synchronous standby lacks nothing that counts.
    maximum_lag_on_failover: 1099511627776
    # A dead leader is replaced after ttl seconds. Keep loop_wait + 2 * retry_timeout within it.
    ttl: 20
    loop_wait: 2
    retry_timeout: 9
    postgresql:
      # A former leader drops the commits that no standby received, and rejoins.
      use_pg_rewind: true
      parameters:
        synchronous_commit: "on"
        # A replica of Remit uses up to 16.
        max_connections: 200
        wal_keep_size: 1GB
  initdb:
    - encoding: UTF8
    - data-checksums

postgresql:
  listen: ${ADDRESS}:5432
  connect_address: ${ADDRESS}:5432
  bin_dir: /usr/lib/postgresql/15/bin
  data_dir: /var/lib/postgresql/remit
  pgpass: /var/lib/postgresql/remit.pgpass
  authentication:
    superuser: {username: postgres, password: "${POSTGRES_PASSWORD}"}
    replication: {username: replicator, password: "${REPLICATOR_PASSWORD}"}
  parameters:
    unix_socket_directories: /var/run/postgresql
  pg_hba:
    - local all postgres peer
    - host replication replicator ${NETWORK} scram-sha-256
    - host all all ${NETWORK} scram-sha-256
  basebackup:
    - checkpoint: fast

# Where the machine has a watchdog, it resets a leader whose Patroni hangs.
watchdog:
  mode: automatic
  device: /dev/watchdog
