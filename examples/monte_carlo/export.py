#!/usr/bin/env python3
"""Prints the StableHLO of a Monte Carlo price for an Asian call option. Needs JAX."""

import jax
import jax.numpy as jnp
from jax import Array

PATHS, DAYS = 16384, 252
RATE = 0.03


def price(seed: Array, spot: Array, strike: Array, volatility: Array) -> dict[str, Array]:
    """The option pays what the mean of a year's closing prices exceeds the strike by."""
    key = jax.random.key(seed)
    drift, spread = (RATE - volatility**2 / 2) / DAYS, volatility / DAYS**0.5

    def trade(day: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        prices, totals = state
        noise = jax.random.normal(jax.random.fold_in(key, day), (PATHS,))
        prices = prices * jnp.exp(drift + spread * noise)
        return prices, totals + prices

    _, totals = jax.lax.fori_loop(0, DAYS, trade, (jnp.full(PATHS, spot), jnp.zeros(PATHS)))
    payoffs = jnp.exp(-RATE) * jnp.maximum(totals / DAYS - strike, 0)
    return {"price": payoffs.mean(), "error": payoffs.std() / PATHS**0.5}


if __name__ == "__main__":
    # This keeps the arguments' names in the text, and the path of this file out of it.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    sample = jnp.uint32(1), jnp.float32(100), jnp.float32(100), jnp.float32(0.2)
    print(jax.jit(price).lower(*sample).as_text(debug_info=True), end="")
