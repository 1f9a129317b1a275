"""One model of the bath: each heat's temperature and carbon, from the converter to the tundish.

readings → history → filter → belief → forecast → advice → tags
"""
