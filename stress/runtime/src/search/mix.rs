//! The strategies that runs draw from.

use joggle_engine::{Plan, Purpose, Schedule, Seed, StrategyKind, Stream};

/// The engine's own mix is tuned on one pool. This one is for code that nobody has seen, and was
/// chosen on the tuning half of `stress/strategies/`. `ByPlace` does best there, but treats every
/// turn of a loop alike, which the next two make up for. The last three cover what those miss.
const MIX: [(StrategyKind, u32); 6] = [
    (StrategyKind::ByPlace, 8),
    (StrategyKind::Surw, 3),
    (StrategyKind::Pos, 2),
    (StrategyKind::Pct, 1),
    (StrategyKind::Drift, 1),
    (StrategyKind::Random, 1),
];

/// The same plan, with the strategy named if its seed was to pick one.
pub(super) fn with_strategy(plan: &Plan) -> Plan {
    let Schedule::Seeded(seed) = plan.schedule else { return plan.clone() };
    // Not the stream that the strategy will draw from.
    let mut stream = Stream::new(Seed(!seed.0), Purpose::Schedule);
    let (kind, _) = MIX[stream.weighted(MIX.iter().map(|entry| entry.1)).unwrap_or_default()];
    Plan { schedule: Schedule::Strategy(kind, seed), faults: plan.faults.clone() }
}
