# Japanese sentences by Akutagawa Ryunosuke and Ogawa Mimei, from Aozora Bunko, by editing latent vectors.
# Give --data a folder of train, dev and test files for the two authors, and lm.txt, with sentences by others.
method: flow
data: {unlabelled: lm.txt}
