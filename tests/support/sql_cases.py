"""Random CASE expressions over the numbers a and b and the text k."""


def random_condition(rng, depth):
    if depth and rng.random() < 0.6:
        one, other = (random_condition(rng, depth - 1) for _ in range(2))
        forms = ["({} AND {})", "({} OR {})", "NOT ({})", "({}) IS NOT TRUE", "({}) IS FALSE"]
        return rng.choice(forms).format(one, other)
    column, n, m = rng.choice("ab"), rng.randint(0, 3), rng.randint(0, 3)
    return rng.choice(
        [
            f"{column} {rng.choice(['<', '<=', '>', '>=', '=', '<>'])} {n}",
            f"{n} < {column}",
            f"-{column} < -{n}",
            f"{column} {rng.choice(['', 'NOT '])}BETWEEN {n} AND {m}",
            f"{column} {rng.choice(['', 'NOT '])}IN ({n}, {rng.choice([m, 'NULL'])})",
            f"COALESCE({column}, {m}) <= {n}",
            f"{rng.choice('abk')} IS {rng.choice(['', 'NOT '])}NULL",
            f"k {rng.choice(['=', '<>', 'IS DISTINCT FROM'])} '{rng.choice('uv')}'",
            "COALESCE(k, 'u') NOT IN ('u', 'w')",
            f"{column} = NULL",
        ]
    )


def random_case(rng, depth):
    def result():
        return (
            random_case(rng, depth - 1)
            if depth and rng.random() < 0.3
            else f"'{rng.choice('xyz')}'"
        )

    if rng.random() < 0.15:
        return f"CASE k WHEN 'u' THEN {result()} WHEN 'v' THEN {result()} ELSE {result()} END"
    arms = " ".join(
        f"WHEN {random_condition(rng, 2)} THEN {result()}" for _ in range(rng.randint(1, 4))
    )
    return f"CASE {arms} {f'ELSE {result()}' if rng.random() < 0.8 else ''} END"
