// Package patroni runs the files of deploy/patroni on loopback for a test, and fails them as machines
// and networks fail. It needs Linux, and the programs that `.ci/run patroni` unpacks.
//
// A cluster is three members of etcd and three nodes. A node is a Patroni with the Postgres that it
// starts. Patroni alone chooses the leader and its synchronous standby; a test only breaks things and
// waits for what follows.
//
// Other nodes reach a node's Postgres through a relay, so a test can cut the leader off from its
// standbys while its clients still reach it. Each program runs under a keeper, which ends it and all
// its descendants when the test ends, even if the test is killed.
package patroni
