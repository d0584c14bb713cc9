"""ZH production in an effective field theory against the Standard Model, with a VAE.

The third study of Khosa, Sanz and Soughton, arXiv:2203.03669. The network sees the Standard
Model alone; the EFT sample enters only as the template of the test.
"""

from zh_dnn import zh_study

zh_study("vae", __doc__)
