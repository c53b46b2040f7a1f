/*
 * A tracer that is an ancestor of the processes it samples. At Yama's scope 1 no other kind may
 * read the children of an ordinary user's program.
 *
 *   supervisor ── stand-in          profd run ── ancestor ── keeper ── command ── its children
 *
 * `profd run` starts the ancestor, and gives the supervisor a socket to it. In place of a tracer
 * the supervisor then starts a stand-in, which hands its CONTROL_FD over that socket and lives as
 * long as the ancestor traces. So the supervisor watches and kills it like any other tracer.
 * Afterwards the ancestor waits for the next stand-in, until the socket closes.
 */
#pragma once

/* Both have their socket on ANCESTOR_FD. Once the ancestor is gone, a stand-in traces by itself. */
int stand_in_main(void);
int ancestor_main(void);
