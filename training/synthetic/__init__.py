"""Synthetic rock with exact truth: jointed height fields, textured, cluttered and lit.

A recipe's `scenes` table sets how much there is of each kind:

    outcrop          joints in sets that abut and splay: open, hairline, stepped or filled with moss
    hairlines        faint, broken-up joints on speckled rock
    massive, blank   rock with few joints or no texture, so that it is not taken for cover
    bedded, mesh     beds and fissures, and two crossing sets, down to 8 px apart
    wall             a rock mass cut by joint sets in three dimensions, from which blocks fell
    fissile          thin slabs of schist or shale
    crushed          cracks under 6 px apart, marked all over, so that they become broken zones
    blasted, ledges  angular blocks, soft steps and peeled sheets under a lamp
    planar           straight, even joints on smooth rock
    scree, ground    scree at the foot of rock, and photos with no rock in them
    mosaic           seams between photos, and painted roads
    photo            joints cut into labelled photos

Foliation, veins, stains, small chips, glints, drill marks, the edges of shadows and the seams of a
mosaic are drawn but not labelled. Drawn cover, and real photos of it, are laid over some scenes.
"""
