from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from tersely.engines.model.tokens import TokenCount, count_tokens, tokenizer

PIECES = ["\n", "\n", "\r\n", " ", "    ", "\t", "/", "//", ");", "'s", "word", "Name", "1234", "é", "語", "\x0c", "🙂"]
texts = st.lists(st.sampled_from(PIECES), min_size=60, max_size=120).map("".join)


@given(texts, st.integers(1, 40), st.integers(0, 200))
def test_the_bounds_agree_with_the_count(text, times, limit):
    tokens = count_tokens(text * times)
    assert TokenCount(text * times).at_most >= tokens
    for asked in (limit, tokens - 1, tokens):
        assert TokenCount(text * times).exceeds(asked) == (tokens > asked)


def test_a_long_text_is_not_counted_whole_to_pass_a_low_limit():
    size = TokenCount("a line of output\n" * 5000)
    assert size.exceeds(100)
    assert size.uncounted == 85000


def test_the_pieces_of_a_long_text_add_up():
    text = "".join(PIECES) * 9000
    assert count_tokens(text) == len(tokenizer().encode_ordinary(text))


def test_threads_that_ask_at_once_get_one_count():
    sizes = [TokenCount("word " * n) for n in range(300)]
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda _: [size.tokens for size in sizes], range(4)))
    assert counts == [[count_tokens("word " * n) for n in range(300)]] * 4
    assert not any(size.uncounted for size in sizes)
