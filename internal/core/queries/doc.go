// Package queries is how a member asks the other members of its view a question. It is a pure state machine, and is not
// safe for concurrent use. It relies on messages arriving exactly once and in order within a view.
//
// A Query asks each of the other members once in a view, and ends when all have answered or its timeout has passed. Its
// caller adds this node's own answer. Inspection, deadlock detection and eviction are queries.
//
// A Subscription follows one key. It asks each member again as soon as it has that member's answer, and the member holds
// the question back until its answer would differ (rule I2 of docs/protocol.md).
// So an idle key costs no messages, and a busy key has at most one
// answer from each member in flight. A watch is a subscription.
//
// Both start again in each new view. Their messages use only the spare capacity of a link, so they never make the queue
// of lock messages overflow. An answer travels as one Part for each of its items, followed by an End.
//
// The package does not know what the questions mean. To add one, declare a type for the Question and for its Items,
// answer it in the Source, and encode both types in package codec. The Source is the type answers in package locks. A
// question may be asked again in a new view, so it must be safe to answer twice. A SlowQuestion may be answered in
// a later step, so that a member can spread a long answer over time.
package queries
