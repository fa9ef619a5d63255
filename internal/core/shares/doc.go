// Package shares decides which caller of Share runs which part.
//
// A share is a named set of numbered parts, and a caller is one call of Share. Each part is a lock, and that lock
// alone keeps the part from running twice. The rules of this package only make sure that every part runs, and that
// the parts are spread evenly.
//
// Each caller publishes a record of itself. It does so by holding one lock for reading, with the record as the note
// of the hold. The records of all callers are the registry. A dead caller's record leaves the registry when its hold
// ends. Every caller watches the registry, computes the same plan from it, and waits only for the locks of its own
// parts.
//
// The plan gives each part an owner and a runner. The runner is the owner, unless the part has failed there.
//
//   - P1. A new caller takes no part until it is active. It becomes active when the four youngest active callers have
//     acknowledged it. A dead caller acknowledges nobody, so a replica that keeps crashing has one quota at a time.
//   - P2. A caller's quota is the number of parts that it is to own. The quotas of callers with the same count differ
//     by one at most. A part goes only to a caller whose count includes it.
//   - P3. A caller keeps the parts that it owns, up to its quota. If two records list a part, the older caller keeps
//     it. The other parts go to the callers that are below their quotas.
//   - P4. If the parts do not divide evenly, the remainder goes to the callers with the highest priority, and among
//     those to the oldest. A caller raises its priority if that makes the loads of the nodes more even. A node's load
//     is the number of parts that it owns in all shares.
//   - P5. When a part fails at a caller, the caller backs off before it starts the part again. It also avoids the part
//     for a minute, which means that it asks the others to run it. A caller avoids a hung part until the part's
//     function returns.
//   - P6. If the owner of a part avoids it, a caller that does not avoid it runs it, in addition to its quota. If all
//     callers avoid a part, the owner runs it.
//   - P7. Before a caller starts more than 64 parts at once, the registry must have listed them as its own, without a
//     change, for 50 ms.
package shares
