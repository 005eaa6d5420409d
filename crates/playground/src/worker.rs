//! What `page/worker.js` calls, and is called by.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = tellProgress)]
    fn tell_progress(finished: f64, planned: f64);
}

#[derive(Default)]
struct Counter {
    planned: AtomicU64,
    finished: AtomicU64,
}

impl study::Progress for Counter {
    fn planned(&self, runs: u64) {
        self.planned.fetch_add(runs, Relaxed);
    }

    fn finished(&self, runs: u64) {
        tell_progress((self.finished.fetch_add(runs, Relaxed) + runs) as f64, self.planned.load(Relaxed) as f64);
    }
}

#[wasm_bindgen]
pub fn answer(job: &str, bytes: &[u8]) -> String {
    crate::answer(job, bytes, &Counter::default())
}
