const MOST_KEPT = 100_000;

/** A map that forgets its oldest entries, for what nothing else would remove. */
export class Recent<Key, Value> extends Map<Key, Value> {
  override set(key: Key, value: Value): this {
    this.delete(key);
    if (this.size >= MOST_KEPT) this.delete(this.keys().next().value as Key);
    return super.set(key, value);
  }
}
