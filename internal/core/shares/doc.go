// Package shares decides which caller of Share runs which part. Each part is a lock, and that alone keeps it from
// running twice. The rules here only make sure that every part is run, by a caller that can run it, and evenly.
//
// Each caller publishes a record, as the notes of read holds on one lock. The records together are the roll. Every
// caller watches the roll, works out the same plan from it, and waits only for the locks of its own parts.
//
//   - P1. A new caller becomes active, and takes parts, only when the four youngest active callers have acknowledged
//     it. A dead caller acknowledges nothing, so a replica that keeps crashing has one share at a time.
//   - P2. The quotas of the active callers differ by one at most. A part goes only to a caller whose count includes it.
//   - P3. A caller keeps the parts that it has claimed, up to its quota. If two claim a part, the older keeps it. The
//     other parts go to the callers that are below their quotas.
//   - P4. The parts that do not divide evenly go to the highest bids, and then to the oldest callers. A caller
//     raises its bid if that makes the loads of the nodes more even, counted over all the shares that its node is in.
//   - P5. A caller at which a part has failed backs off from it, and avoids it for a minute. It also avoids a part
//     whose function still runs after its hold has ended.
//   - P6. A part whose owner avoids it is run by a caller that does not, on top of that caller's quota. If all
//     avoid it, its owner runs it.
//   - P7. A caller starts many parts at once only when its claims have been on the roll, unchanged, for a moment.
package shares
