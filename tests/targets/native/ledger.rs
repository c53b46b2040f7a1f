// Rust names: a module and a method.
mod books {
    pub struct Ledger(pub i64);

    impl Ledger {
        #[inline(never)]
        pub fn balance(&mut self, count: i64) {
            for i in 0..count { unsafe { std::ptr::write_volatile(&mut self.0, i) } } // BALANCE
        }
    }
}

#[no_mangle]
pub extern "C" fn run(count: i64) {
    books::Ledger(0).balance(count)
}
