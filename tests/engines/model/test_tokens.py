from hypothesis import given
from hypothesis import strategies as st

from tersely.engines.model.tokens import count_tokens, tokens_saved_in_head

PIECES = ["\n", "\n", "\r\n", " ", "    ", "\t", "/", "//", ");", "'s", "word", "Name", "1234", "é", "語", "\x0c"]
texts = st.lists(st.sampled_from(PIECES), min_size=60, max_size=120).map("".join)


@given(texts, texts, texts)
def test_counting_only_the_head_agrees_with_counting_all(head, other_head, rest):
    before, after = f"{head}{rest}\nend", f"{other_head[:40]}{rest}\nend"
    assert tokens_saved_in_head(before, after) in (None, count_tokens(before) - count_tokens(after))


def test_only_a_change_in_the_head_is_counted_there():
    rest = "a line of output\n" * 50
    assert tokens_saved_in_head(f"Chunk ID: 4f\n{rest}", rest) == count_tokens("Chunk ID: 4f\n")
    assert tokens_saved_in_head(f"{rest}  padded", f"{rest}padded") is None
