//! A program with dependencies: JSON, big integers, and the standard library's collections.

use std::collections::{BTreeMap, HashMap};

use num_bigint::BigUint;
use serde_json::{Value, json};

fn main() {
    let mut seed = 1u64;
    let mut random = move || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        seed >> 33
    };
    let row = |_| json!({"name": format!("item {}", random() % 5000), "price": random() as f64 / 64.0, "tags": [random(), random()]});
    let text = Value::from_iter((0..60_000).map(row)).to_string();
    let mut counts = HashMap::<String, u64>::new();
    for row in serde_json::from_str::<Vec<Value>>(&text).unwrap() {
        *counts.entry(row["name"].as_str().unwrap().to_uppercase()).or_default() += row["tags"][0].as_u64().unwrap();
    }
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();

    let mut numbers: Vec<u32> = (0..2_000_000).map(|_| random() as u32).collect();
    numbers.sort();
    let sum = (0..50).map(|round| numbers.iter().fold(0u32, |sum, each| sum.wrapping_add(each ^ round))).max();
    let digits = (1..20_000u32).map(BigUint::from).product::<BigUint>().to_string();
    println!("{} {:?} {sum:?} {} {}", text.len(), ordered.first_key_value(), digits.len(), &digits[..20]);
}
