"""The only code that writes rows. A job says what rows should be; the engine decides whether they may be."""
