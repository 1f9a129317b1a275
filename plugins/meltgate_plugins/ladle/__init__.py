"""Follows each ladle from tap to caster by a heat balance, and advises how to arrive on aim.

`balance` is the physics and `fit` a plant's coefficients for it. In service, `journeys` and `heat`
keep what is known of a heat, `converter` and `reckoning` give its temperature now, `route`, `stops`
and `forecast` the rest of its way, and `advice`, `alarms` and `whatif` what to do about it.
`records`, `passages`, `fitting` and `training` make a bundle from a plant's files.
"""
