"""
A density for each digit
========================

One density for each digit, on 15 principal components, classifies by Bayes' rule and draws new
digits.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from skpolya import PolyaForestDensity

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
pca = PCA(15).fit(X_train)
models = [PolyaForestDensity().fit(pca.transform(X_train[y_train == k])) for k in range(10)]

scores = np.column_stack([model.score_samples(pca.transform(X_test)) for model in models])
accuracy = np.mean((scores + np.log(np.bincount(y_train))).argmax(axis=1) == y_test)

fig, axes = plt.subplots(4, 10, figsize=(8, 3.6), subplot_kw={"xticks": [], "yticks": []})
for model, column in zip(models, axes.T, strict=True):
    for image, ax in zip(pca.inverse_transform(model.sample(4, 0)), column, strict=True):
        ax.imshow(image.reshape(8, 8), cmap="binary", vmin=0, vmax=16)
fig.suptitle(f"Draws from each class. Held-out accuracy: {accuracy:.1%}")
plt.show()
