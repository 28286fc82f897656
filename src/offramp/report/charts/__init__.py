"""Charts as Vega-Lite specs: the page draws them live, and the same specs are saved as SVG."""
