"""The one trainer, which learns what each kind of record can teach. Serving imports none of it."""
